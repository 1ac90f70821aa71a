// The memory of caches that a user holds between calls. A cache is a view of the first entries of a
// *buffer*, which is a row-major tensor that may have more entries on the cache's axis.
//
// Caches of different lengths may share a buffer. No cache ever changes, because those that share
// are read-only, and because only the longest one that is alive may be extended. A cache is known
// by its address and strides, so it may pass through other libraries and to other models. Any
// thread may call these functions.
#pragma once

#include <cstdint>
#include <optional>

#include "frit/tensor.h"

namespace frit {

/// How many entries on the axis the tensor's strides leave room for. Empty unless the tensor is
/// aligned, and is the first entries of some buffer.
std::optional<int64_t> capacity_of(const Tensor& tensor, int axis);

/// Whether `part` has elements, and is the first entries of `whole` on the axis, in the same
/// memory.
bool begins_with(const Tensor& whole, const Tensor& part, int axis);

enum class Sharing : uint8_t {
  kPrivate,  // the cache is the user's to change, so it can never be extended
  kShared,   // the cache is read-only
};

/// The first `length` entries of a buffer that nothing else uses, as a cache. `model` is any
/// address that tells one model from another.
Tensor make_cache(const Tensor& buffer, int axis, int64_t length, Sharing sharing,
                  const void* model);

/// Whether the tensor starts where a living cache does, which is shared or which this model made.
bool is_fed_back(const Tensor& tensor, const void* model);

/// A cache of `length` entries that begins with `past`. The caller alone may write the added
/// entries, and has to before anyone reads them. Empty unless `past` lies in a shared buffer that
/// has room, and no cache that is alive has those entries.
std::optional<Tensor> extend_cache(const Tensor& past, int axis, int64_t length);

}  // namespace frit
