#include "cuda/runtime/gpu.h"

#include <map>

#include "cuda/runtime/cuda_queue.h"

namespace frit::cuda {

Gpu& Gpu::open(int index) {
  api::functions();  // a forked process must not use its parent's GPUs
  static Mutex mutex;
  const std::scoped_lock lock(mutex);
  static auto* const gpus = new std::map<int, Gpu*>;
  Gpu*& gpu = (*gpus)[index];
  if (gpu == nullptr) gpu = new Gpu(index);
  return *gpu;
}

runtime::QueuePtr Gpu::open_queue(std::optional<void*> stream) {
  pool_.tick();
  CudaQueue* queue = nullptr;
  {
    const std::scoped_lock lock(mutex_);
    if (!idle_queues_.empty()) {
      queue = idle_queues_.back();
      idle_queues_.pop_back();
    }
  }
  if (queue == nullptr) queue = new CudaQueue(*this);
  queue->open(stream);
  return runtime::QueuePtr(queue);
}

void Gpu::give_back(CudaQueue& queue) {
  const std::scoped_lock lock(mutex_);
  idle_queues_.push_back(&queue);
}

}  // namespace frit::cuda
