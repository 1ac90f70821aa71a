#include "cuda/runtime/gpu.h"

#include <map>
#include <utility>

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

void Gpu::retire(Release release) {
  {
    const std::scoped_lock lock(mutex_);
    retired_.push_back(std::move(release));
  }
  release_retired();
}

void Gpu::free_idle(const DevicePool::Calls* idle_queue) {
  release_retired();
  pool_.free_idle(idle_queue);
}

void Gpu::release_retired() {
  std::vector<Release> releases;
  {
    const std::scoped_lock lock(mutex_);
    releases.swap(retired_);
  }
  if (releases.empty()) return;
  context_.clean_up([&](const api::Functions& cuda) {
    const uint64_t work = work_for_callers_;
    if (work != finished_for_callers_ && cuda.wait_for_context() != api::kSuccess) return;
    finished_for_callers_ = work;
    std::erase_if(releases, [&](const Release& release) { return release(cuda) == api::kSuccess; });
  });
  const std::scoped_lock lock(mutex_);
  retired_.insert(retired_.end(), releases.begin(), releases.end());
}

}  // namespace frit::cuda
