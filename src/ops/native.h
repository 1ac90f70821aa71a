// What native kernels share.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "exec/native_call.h"

namespace frit::ops {

template <typename Element>
Element* elements_at(std::byte* data) {
  return reinterpret_cast<Element*>(data);
}

template <typename Element>
std::span<Element> elements_of(const View& tensor) {
  return {elements_at<Element>(tensor.data), static_cast<size_t>(tensor.size())};
}

/// The texts of an operand of strings, which last as long as the model's call.
std::vector<std::string_view> texts_of(const exec::NativeCall& call, int operand);

/// The step's attribute "axis", which the operator's `NativeUse` has made non-negative. The
/// attribute may be left out.
std::optional<int> axis_of(const exec::NativeCall& call);

/// One worker's part of the scratch, in which each worker has `count` elements.
template <typename Element>
std::span<Element> scratch_of(const exec::NativeCall& call, int worker, int64_t count) {
  return {elements_at<Element>(call.scratch.view().data) + (worker * count),
          static_cast<size_t>(count)};
}

/// Makes the buffer a vector of `count` int64s.
std::span<int64_t> resize_to_integers(ResultBuffer& buffer, int64_t count);

/// A row-major tensor as [outer, length, inner] around one axis, or as one flat axis.
struct AroundAxis {
  AroundAxis(const View& tensor, std::optional<int> axis);

  int64_t offset(int64_t before, int64_t position, int64_t after) const {
    return (((before * length) + position) * inner) + after;
  }

  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

/// Puts the entries at these positions along the axis into the buffer. With no axis, the positions
/// count through the flattened tensor, and the result is a vector.
void take_entries(const View& tensor, std::optional<int> axis, std::span<const int64_t> positions,
                  ResultBuffer& result);

/// A number that orders elements as their values do. The two zeros are equal, and so are all NaNs,
/// which come last.
uint64_t sort_key(const View& tensor, int64_t index);

}  // namespace frit::ops
