// Recycles a GPU's memory among all the models of a process. The driver takes up to milliseconds
// to allocate, and waits for the whole GPU to free, so a steady call must do neither.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <set>

#include "cuda/driver/context.h"
#include "os/locks.h"
#include "os/memory.h"

namespace frit::cuda {

/// A block comes back while kernels may still use it. If it comes back within the call that took
/// it, only that call's queue may have it until the call ends. If it comes back later, it was an
/// output, and its next user has to follow the consumer's work.
class DevicePool {
 public:
  /// Counts the calls that one queue has finished. The counter outlives the pool's blocks.
  using Calls = std::atomic<uint64_t>;

  struct Taken {
    /// Null if the GPU has no room.
    Memory memory;
    /// Whether work on the legacy default stream may still use the block.
    bool was_given_away = false;
  };

  /// The pool outlives its blocks.
  explicit DevicePool(const GpuContext& context) : context_(context) {}

  Taken take(int64_t bytes, const Calls& queue);
  /// Says that an unknown stream uses the block at this address, if the pool has such a block.
  void share(const void* address);
  bool is_shared(const void* address);
  /// Marks the passing of one call.
  void tick();
  /// Frees the blocks that no call uses. `idle_queue` is null, or has no unfinished work.
  void free_idle(const Calls* idle_queue = nullptr);

 private:
  struct Entry {
    int64_t capacity = 0;
    /// The last call that took the block.
    const Calls* queue = nullptr;
    uint64_t call = 0;
    bool was_given_away = false;
    bool is_shared = false;
    int64_t idle_since = 0;

    bool is_free_for(const Calls* other) const { return other == queue || *queue != call; }
  };
  using Choice = std::function<bool(const Entry&)>;

  /// The block that holds the address, or null. The caller holds the lock.
  Entry* find(const void* address);
  api::Address take_idle(int64_t capacity, const Calls& queue);
  void free_outgrown(int64_t capacity);
  void free_where(const Choice& is_chosen);
  void give_back(api::Address address);

  const GpuContext& context_;
  Mutex mutex_;
  std::map<api::Address, Entry> blocks_;
  /// By capacity and then by address, so that equal calls get equal addresses.
  std::set<std::pair<int64_t, api::Address>> idle_;
  std::atomic<int64_t> ticks_ = 0;
};

/// Throws the ResourceError for an allocation that failed although the pool was emptied.
[[noreturn]] void out_of_device_memory(const GpuContext& context, int64_t bytes);

}  // namespace frit::cuda
