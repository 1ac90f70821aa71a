// What all the models of a process share of one GPU.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cuda/runtime/device_pool.h"
#include "runtime/queue.h"

namespace frit::cuda {

class CudaQueue;

/// Any number of threads may use a GPU at once.
class Gpu {
 public:
  /// Throws the reason if this process cannot use the GPU. A `Gpu` is never destroyed, since a
  /// tensor may outlive any static object.
  static Gpu& open(int index);

  const GpuContext& context() const { return context_; }
  DevicePool& pool() { return pool_; }

  /// As `runtime::Device::open_queue`. A closed queue serves again.
  runtime::QueuePtr open_queue(std::optional<void*> stream);
  void give_back(CudaQueue& queue);

  /// Frees a module or a model's weights through the driver.
  using Release = std::function<api::Result(const api::Functions&)>;
  /// Calls `release` once the work that Frit has put on callers' streams is done. Frit's own
  /// streams need no wait, since a call waits for its stream. A release that fails is tried again
  /// at the next `retire` or `free_idle`.
  void retire(Release release);
  /// Says that Frit has just put work on a caller's stream.
  void count_work_for_caller() { ++work_for_callers_; }
  /// Frees what is retired, and then does as `DevicePool::free_idle`.
  void free_idle(const DevicePool::Calls* idle_queue = nullptr);

  /// Makes a call of the driver that needs memory outside the pool. If the memory runs out, frees
  /// the pool's idle blocks and calls again.
  template <typename Call>
  api::Result with_room(const Call& call) {
    const api::Result result = call();
    if (result != api::kOutOfMemory) return result;
    free_idle();
    return call();
  }

 private:
  explicit Gpu(int index) : context_(index), pool_(context_) {}

  void release_retired();

  GpuContext context_;
  DevicePool pool_;
  Mutex mutex_;
  std::vector<CudaQueue*> idle_queues_;  // the most recently used last
  std::vector<Release> retired_;
  std::atomic<uint64_t> work_for_callers_ = 0;
  /// The value of `work_for_callers_` before the last wait for the whole GPU.
  std::atomic<uint64_t> finished_for_callers_ = 0;
};

}  // namespace frit::cuda
