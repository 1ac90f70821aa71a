// What the runtime needs of the hardware that runs kernels: memory, copies, launches and waiting.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "os/cancellation.h"
#include "os/memory.h"

namespace frit::runtime {

/// A kernel that is ready to launch. Only the device of the kernel's own target knows what is
/// inside.
class LoadedKernel {
 public:
  virtual ~LoadedKernel() = default;
};
using LoadedKernels = std::vector<std::shared_ptr<const LoadedKernel>>;

/// How a device divides the items of one launch.
struct Partition {
  /// Each worker gets its own scratch in the arena.
  int workers = 1;
  /// A worker polls the call's cancellation after so many items.
  int64_t items_at_once = 1;
};

/// A launch with one call's numbers filled in.
struct BoundLaunch {
  std::vector<int64_t> sizes;
  int64_t items = 0;
  Partition partition;
  int64_t scratch_offset = 0;  // in the arena
  int64_t scratch_stride = 0;  // from one worker's scratch to the next
};

/// Any number of threads may use a device at once, and each thread's launches run in order.
///
/// A launch may finish after `launch` returns. So the runtime calls `wait` before the host reads,
/// writes, copies or frees any memory that the launch uses.
class Device : public MemorySpace {
 public:
  /// The device copies whatever it will need of a request after `launch` has returned, except
  /// `faults`.
  struct Request {
    const LoadedKernel& kernel;
    const BoundLaunch& bound;
    std::span<std::byte* const> buffers;
    std::byte* arena;
    /// The message for each of the kernel's faults.
    std::span<const std::string> faults;
  };

  /// `work` has the same meaning as in `exec::Cost`, and `threads` is the model's option.
  virtual Partition partition(int64_t items, int64_t work, int threads) const = 0;
  /// A kernel's fault is an InputError, thrown either by `launch` or by the next `wait`.
  virtual void launch(const Request& request, Cancellation& cancellation) = 0;
  /// Returns when all the launches of the calling thread are done.
  virtual void wait() = 0;
};

}  // namespace frit::runtime
