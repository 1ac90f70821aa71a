// What all the models of a process share of one GPU.
#pragma once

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

  /// Makes a call of the driver that needs memory outside the pool. If the memory runs out, frees
  /// the pool's idle blocks and calls again.
  template <typename Call>
  api::Result with_room(const Call& call) {
    const api::Result result = call();
    if (result != api::kOutOfMemory) return result;
    pool_.free_idle();
    return call();
  }

 private:
  explicit Gpu(int index) : context_(index), pool_(context_) {}

  GpuContext context_;
  DevicePool pool_;
  Mutex mutex_;
  std::vector<CudaQueue*> idle_queues_;  // the most recently used last
};

}  // namespace frit::cuda
