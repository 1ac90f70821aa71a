// One call's work on a device: launches and copies, which are done in order.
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

/// How a device divides the items of one launch among workers: a CPU's threads, or a GPU's blocks.
struct Partition {
  int workers = 1;
  /// The scratch that each worker gets in the arena.
  int64_t scratch_bytes = 0;
  /// A worker polls the call's cancellation after so many items.
  int64_t items_at_once = 1;

  /// A worker that is a block of threads has these too.
  struct Block {
    int entry = 0;
    int threads = 1;
    int64_t shared_bytes = 0;
    int64_t team = 1;
    /// Roughly how many instructions a thread runs before the launch is done.
    int64_t depth = 0;
  } block;
};

/// A launch with one call's numbers filled in.
struct BoundLaunch {
  std::vector<int64_t> sizes;
  int64_t items = 0;
  Partition partition;
  int64_t scratch_offset = 0;  // in the arena
};

/// A copy between the host and a device.
struct Transfer {
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  int64_t bytes = 0;
};

/// Launches and copies may finish after they return. Memory from `allocate` may be let go while
/// the queue's work still uses it. One thread at a time may use a queue.
class Queue : public MemorySpace {
 public:
  /// The queue copies whatever it will need of a request, except the kernel.
  struct Request {
    const LoadedKernel& kernel;
    const BoundLaunch& bound;
    std::span<std::byte* const> buffers;
    std::byte* arena;
    /// The message for each of the kernel's faults.
    std::span<const std::string> faults;
  };

  /// A kernel's fault is an InputError, which any later function that waits may throw.
  virtual void launch(const Request& request, Cancellation& cancellation) = 0;
  /// Launches, waits, and gives the time that the kernel took.
  virtual Seconds time(const Request& request, Cancellation& cancellation) = 0;
  /// Starts the launches that the queue has held back in order to start them together.
  virtual void submit() = 0;
  /// Returns when all the work is done.
  virtual void wait() = 0;

  /// The host's memory is free again on return.
  virtual void upload(const Transfer& transfer) = 0;
  /// Returns when the copies, and all the work before them, are done.
  virtual void download(std::span<const Transfer> transfers) = 0;
  /// Orders the queue's work after the work that gave the caller's tensor at this address its
  /// elements.
  virtual void follow_caller(const void* address) = 0;

  /// Waits, drops any fault, and gives the queue back to its device.
  virtual void close() noexcept = 0;
};

struct QueueCloser {
  void operator()(Queue* queue) const { queue->close(); }
};
using QueuePtr = std::unique_ptr<Queue, QueueCloser>;

}  // namespace frit::runtime
