#include "cuda/runtime/device_weights.h"

#include <algorithm>

#include "base/checked.h"
#include "base/ranges.h"

namespace frit::cuda {
namespace {

// As the driver aligns its own blocks.
constexpr int64_t kWeightAlignment = 256;

// The pool rounds sizes up, and weights are too large for that.
Memory allocate_for_weights(Gpu& gpu, int64_t bytes, std::vector<Memory> originals) {
  const GpuContext& context = gpu.context();
  api::Address address = 0;
  const api::Result result =
      gpu.with_room([&] { return CurrentContext(context)->allocate(&address, bytes); });
  if (result == api::kOutOfMemory) out_of_device_memory(context, bytes);
  api::check(result, "allocate memory");
  // A deleter lasts for as long as any weak pointer does, so it lets the originals go itself.
  return {api::pointer_to(address), [&gpu, kept = std::move(originals)](std::byte* block) mutable {
            gpu.retire(
                [block](const api::Functions& cuda) { return cuda.free(api::address_of(block)); });
            kept.clear();
          }};
}

}  // namespace

std::vector<Memory> DeviceWeights::hold(Gpu& gpu,
                                        std::span<const runtime::PackedConstant> constants) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(copies_, [](const auto& copy) { return copy.second.expired(); });
  std::map<Key, Memory> held;
  std::map<Key, int64_t> new_offsets;
  std::vector<Memory> originals;
  int64_t total = 0;
  for (const auto& [memory, bytes] : constants) {
    const Key key(memory.get(), bytes);
    if (!memory || held.contains(key)) continue;
    held[key] = copies_[key].lock();
    if (held[key]) continue;
    new_offsets[key] = total;
    originals.push_back(memory);
    total = checked_add(total, round_up(std::max<int64_t>(bytes, 1), kWeightAlignment));
  }

  if (total > 0) {
    const Memory block = allocate_for_weights(gpu, total, std::move(originals));
    const runtime::QueuePtr queue = gpu.open_queue({});
    for (const auto& [key, offset] : new_offsets) {
      held[key] = Memory(block, block.get() + offset);
      queue->upload({key.first, held[key].get(), key.second});
    }
    queue->wait();
    for (const auto& [key, offset] : new_offsets) copies_[key] = held[key];
  }
  return map_to_vector(constants, [&](const runtime::PackedConstant& constant) {
    return held[{constant.memory.get(), constant.bytes}];
  });
}

}  // namespace frit::cuda
