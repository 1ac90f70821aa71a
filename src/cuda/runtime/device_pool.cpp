#include "cuda/runtime/device_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/checked.h"
#include "base/fail.h"
#include "tensor/allocation_failure.h"

namespace frit::cuda {
namespace {

// The driver aligns to 256 bytes at least, so a smaller block would save nothing.
constexpr int64_t kLeastCapacity = 256;
// Up to this size a block's capacity is a power of two, so that calls of any size share a few.
constexpr int64_t kSmallCapacity = int64_t{1} << 20;
// A GPU's memory costs even if nothing touches it, so a larger block wastes an eighth at most.
constexpr int kCapacitiesPerDoubling = 8;
// The calls of all models count, and a rare size should still find its block.
constexpr int64_t kMaxIdleTicks = 1024;
// Looking for old blocks at every call would cost more than it saves.
constexpr int64_t kTicksPerSweep = 64;

int64_t capacity_for(int64_t bytes) {
  const auto size = static_cast<uint64_t>(std::max(bytes, kLeastCapacity));
  if (bytes <= kSmallCapacity) return static_cast<int64_t>(std::bit_ceil(size));
  return round_up(bytes, static_cast<int64_t>(std::bit_floor(size) / kCapacitiesPerDoubling));
}

// Whether an idle block may serve for a block of the capacity `wanted`.
bool serves(int64_t capacity, int64_t wanted) {
  return capacity >= wanted && capacity - wanted <= wanted / 2;
}

}  // namespace

DevicePool::Taken DevicePool::take(int64_t bytes, const Calls& queue) {
  const int64_t capacity = capacity_for(bytes);
  api::Address address = take_idle(capacity, queue);
  if (address == 0) {
    free_outgrown(capacity);
    const api::Result result = CurrentContext(context_)->allocate(&address, capacity);
    if (result == api::kOutOfMemory) return {};
    api::check(result, "allocate memory");
  }
  Entry before;
  {
    const std::scoped_lock lock(mutex_);
    Entry& entry = blocks_.try_emplace(address, Entry{.capacity = capacity}).first->second;
    before = std::exchange(entry, {.capacity = entry.capacity, .queue = &queue, .call = queue});
  }
  Memory memory(api::pointer_to(address), [this, address](std::byte*) { give_back(address); });
  // The stream itself may be gone by now, so only the whole context can be waited for.
  if (before.is_shared) {
    const api::Result result = CurrentContext(context_)->wait_for_context();
    if (result != api::kSuccess) share(memory.get());
    api::check(result, "wait for a GPU");
  }
  return {std::move(memory), before.was_given_away && !before.is_shared};
}

void DevicePool::share(const void* address) {
  const std::scoped_lock lock(mutex_);
  if (Entry* entry = find(address)) entry->is_shared = true;
}

bool DevicePool::is_shared(const void* address) {
  const std::scoped_lock lock(mutex_);
  const Entry* entry = find(address);
  return entry != nullptr && entry->is_shared;
}

DevicePool::Entry* DevicePool::find(const void* address) {
  const auto next = blocks_.upper_bound(api::address_of(address));
  if (next == blocks_.begin()) return nullptr;
  auto& [start, entry] = *std::prev(next);
  return api::address_of(address) < start + entry.capacity ? &entry : nullptr;
}

void DevicePool::tick() {
  const int64_t now = ++ticks_;
  if (now % kTicksPerSweep != 0) return;
  free_where([&](const Entry& entry) {
    return entry.is_free_for(nullptr) && now - entry.idle_since > kMaxIdleTicks;
  });
}

void DevicePool::free_idle(const Calls* idle_queue) {
  free_where([&](const Entry& entry) { return entry.is_free_for(idle_queue); });
}

api::Address DevicePool::take_idle(int64_t capacity, const Calls& queue) {
  const std::scoped_lock lock(mutex_);
  for (auto it = idle_.lower_bound({capacity, 0}); it != idle_.end() && serves(it->first, capacity);
       ++it) {
    if (blocks_.at(it->second).is_free_for(&queue)) return idle_.extract(it).value().second;
  }
  return 0;
}

// A new block takes the place of one that it can serve for. Otherwise a tensor that grows from call
// to call, as a decoder's cache does, would leave a block of every capacity behind.
void DevicePool::free_outgrown(int64_t capacity) {
  bool has_found = false;
  free_where([&](const Entry& entry) {
    return serves(capacity, entry.capacity) && entry.is_free_for(nullptr) &&
           !std::exchange(has_found, true);
  });
}

void DevicePool::free_where(const Choice& is_chosen) {
  std::map<api::Address, Entry> chosen;
  bool is_shared = false;
  bool was_given_away = false;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(idle_, [&](const auto& idle) {
      const Entry& entry = blocks_.at(idle.second);
      if (!is_chosen(entry)) return false;
      is_shared |= entry.is_shared;
      was_given_away |= entry.was_given_away;
      chosen.insert(blocks_.extract(idle.second));
      return true;
    });
  }
  if (chosen.empty()) return;
  context_.clean_up([&](const api::Functions& cuda) {
    // Freeing does not promise to wait for a consumer's work.
    if (is_shared && cuda.wait_for_context() != api::kSuccess) return;
    if (was_given_away && cuda.wait_for_stream(api::legacy_stream()) != api::kSuccess) return;
    std::erase_if(chosen,
                  [&](const auto& block) { return cuda.free(block.first) == api::kSuccess; });
  });
  // A block that could not be freed is idle again.
  const std::scoped_lock lock(mutex_);
  for (const auto& [address, entry] : chosen) idle_.emplace(entry.capacity, address);
  blocks_.merge(chosen);
}

void DevicePool::give_back(api::Address address) {
  const std::scoped_lock lock(mutex_);
  Entry& entry = blocks_.at(address);
  entry.was_given_away = entry.is_free_for(nullptr);
  entry.idle_since = ticks_;
  idle_.emplace(entry.capacity, address);
}

void out_of_device_memory(const GpuContext& context, int64_t bytes) {
  fail<AllocationFailure>("out of memory: cannot allocate {} bytes on cuda:{}", bytes,
                          context.index());
}

}  // namespace frit::cuda
