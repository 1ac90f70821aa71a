#include "tensor/cache_memory.h"

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "base/ranges.h"
#include "os/locks.h"
#include "tensor/tensor.h"

namespace frit {
namespace {

struct CacheBuffer {
  Tensor memory;
  int axis = 0;
  Sharing sharing = Sharing::kPrivate;
  const void* model = nullptr;
  /// The length of each cache that is alive. The greatest is the buffer's high-water mark, which
  /// falls again when a call fails, or when the user drops a continuation.
  std::vector<int64_t> lengths;
};

// Every buffer that has a cache, by its address.
struct CacheTable {
  Mutex mutex;
  std::unordered_map<const void*, CacheBuffer> buffers;
};

// The table is never destroyed, since a cache may outlive the process's statics.
CacheTable& cache_table() {
  static auto* const table = new CacheTable;
  return *table;
}

void drop_cache(const void* address, int64_t length) {
  decltype(CacheTable::buffers)::node_type freed;  // destroyed after the lock is released
  const std::scoped_lock lock(cache_table().mutex);
  std::vector<int64_t>& lengths = cache_table().buffers.at(address).lengths;
  lengths.erase(std::ranges::find(lengths, length));
  if (lengths.empty()) freed = cache_table().buffers.extract(address);
}

// The cache for one entry of a buffer's `lengths`. The cache's last copy removes that entry.
Tensor cache_in(const Tensor& buffer, int axis, int64_t length) {
  std::shared_ptr<void> owner(buffer.data(), [length](void* data) { drop_cache(data, length); });
  std::vector<int64_t> shape = buffer.shape();
  shape[axis] = length;
  return {buffer.dtype(), std::move(shape), buffer.data(), buffer.strides(), std::move(owner)};
}

}  // namespace

// The stride of an axis of size 1 means nothing, and libraries change such strides freely.
std::optional<int64_t> capacity_of(const Tensor& tensor, int axis) {
  if (!is_aligned(tensor)) return std::nullopt;
  const std::vector<int64_t>& shape = tensor.shape();
  if (tensor.size() == 0) return shape[axis];
  std::optional<int64_t> capacity;
  int64_t dense_stride = 1;  // leaving `axis` out, from that axis outwards
  for (int i = count_of(shape) - 1; i >= 0; --i) {
    if (shape[i] != 1) {
      const int64_t stride = tensor.strides()[i];
      if (stride % dense_stride != 0) return std::nullopt;
      if (i < axis && !capacity) capacity = stride / dense_stride;
      if (stride / dense_stride != capacity.value_or(1)) return std::nullopt;
    }
    if (i != axis) dense_stride *= shape[i];
  }
  return capacity && *capacity < shape[axis] ? std::nullopt
                                             : std::optional(capacity.value_or(shape[axis]));
}

bool begins_with(const Tensor& whole, const Tensor& part, int axis) {
  if (whole.data() != part.data() || whole.dtype() != part.dtype() ||
      whole.shape().size() != part.shape().size() || part.size() == 0) {
    return false;
  }
  for (int i = 0; i < count_of(part.shape()); ++i) {
    const int64_t size = part.shape()[i];
    if (i == axis ? size > whole.shape()[i] : size != whole.shape()[i]) return false;
    if (size != 1 && part.strides()[i] != whole.strides()[i]) return false;
  }
  return true;
}

Tensor make_cache(const Tensor& buffer, int axis, int64_t length, Sharing sharing,
                  const void* model) {
  {
    const std::scoped_lock lock(cache_table().mutex);
    cache_table().buffers.emplace(buffer.data(),
                                  CacheBuffer{buffer, axis, sharing, model, {length}});
  }
  const Tensor cache = cache_in(buffer, axis, length);
  return sharing == Sharing::kShared ? cache.as_read_only() : cache;
}

bool is_fed_back(const Tensor& tensor, const void* model) {
  const std::scoped_lock lock(cache_table().mutex);
  const auto found = cache_table().buffers.find(tensor.data());
  return found != cache_table().buffers.end() &&
         (found->second.sharing == Sharing::kShared || found->second.model == model);
}

std::optional<Tensor> extend_cache(const Tensor& past, int axis, int64_t length) {
  std::unique_lock lock(cache_table().mutex);
  const auto found = cache_table().buffers.find(past.data());
  if (found == cache_table().buffers.end()) return std::nullopt;
  CacheBuffer& buffer = found->second;
  const int64_t past_length = past.shape()[axis];
  if (buffer.sharing != Sharing::kShared || buffer.axis != axis ||
      !begins_with(buffer.memory, past, axis) || length > buffer.memory.shape()[axis] ||
      (length > past_length && std::ranges::max(buffer.lengths) > past_length)) {
    return std::nullopt;
  }
  buffer.lengths.push_back(length);
  lock.unlock();  // the new length keeps the buffer in the table
  return cache_in(buffer.memory, axis, length).as_read_only();
}

}  // namespace frit
