#include "cuda/cuda_target.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "base/ranges.h"
#include "cuda/runtime/cuda_device.h"
#include "cuda/runtime/cuda_kernel.h"
#include "cuda/schedule/scheduler.h"
#include "loop/printer.h"
#include "target/progress.h"

namespace frit::cuda {
namespace {

// A kernel to load, with its PTX if the cache has that.
struct LoadTask {
  const loop::Kernel* kernel = nullptr;
  std::string name;
  std::optional<std::string> ptx;
};

// The PTX is the same for every GPU.
std::string entry_name(const loop::Kernel* kernel) {
  return Cache::name("kernels", to_string(loop::digest(*kernel)) + " ptx");
}

class CudaTarget : public target::Target {
 public:
  CudaTarget(Device place, std::unique_ptr<target::Target> host, std::shared_ptr<Cache> cache)
      : device_(std::make_shared<CudaDevice>(place)),
        host_(std::move(host)),
        cache_(std::move(cache)) {}

  graph::TargetInfo info() const override { return target_info(); }
  const fusion::Scheduler& scheduler() const override { return scheduler_; }
  std::shared_ptr<runtime::Device> device() const override { return device_; }
  target::Target& host() override { return *host_; }

  runtime::LoadedKernels compile(target::Kernels kernels,
                                 const ParallelFor& parallel_for) override {
    const std::vector<std::string> names = map_to_vector(kernels, entry_name);
    const std::vector<LoadTask> tasks = new_tasks(kernels, names);
    target::ProgressCount count(
        std::ranges::count_if(tasks, [](const LoadTask& task) { return !task.ptx; }));
    parallel_for(std::ssize(tasks), [&](int64_t begin, int64_t end, int) {
      for (const LoadTask& task : std::span(tasks).subspan(begin, end - begin)) {
        load(task);
        if (!task.ptx) count.advance();
      }
    });
    const std::scoped_lock lock(mutex_);
    return map_to_vector(names, [&](const std::string& name) { return loaded_.at(name); });
  }

  // A GPU has no interpreter.
  runtime::LoadedKernels interpret(target::Kernels kernels) override {
    return compile(kernels, serial_for);
  }

  std::vector<std::string> list_code(target::Kernels kernels,
                                     target::Listing listing) const override {
    return map_to_vector(
        kernels, [&](const loop::Kernel* kernel) { return Entries(*kernel).generate(listing); });
  }

 private:
  std::vector<LoadTask> new_tasks(target::Kernels kernels, std::span<const std::string> names) {
    const std::scoped_lock lock(mutex_);
    std::set<std::string> seen;
    std::vector<LoadTask> tasks;
    for (size_t i = 0; i < kernels.size(); ++i) {
      if (loaded_.contains(names[i]) || !seen.insert(names[i]).second) continue;
      tasks.push_back({kernels[i], names[i], cache_->find(names[i])});
    }
    return tasks;
  }

  // Two threads may load the same kernel. That is rare, and neither thread waits for the other.
  void load(const LoadTask& task) {
    give_way_to_fork();
    const auto kernel = std::make_shared<CudaKernel>(*task.kernel);
    const std::string ptx =
        task.ptx ? *task.ptx : kernel->entries().generate(target::Listing::kAssembly);
    if (!task.ptx) cache_->store(task.name, ptx);
    if (device_->is_present()) kernel->load(device_->gpu(), ptx);
    const std::scoped_lock lock(mutex_);
    loaded_.try_emplace(task.name, kernel);
  }

  CudaScheduler scheduler_;
  std::shared_ptr<CudaDevice> device_;
  std::unique_ptr<target::Target> host_;
  std::shared_ptr<Cache> cache_;
  Mutex mutex_;
  std::map<std::string, std::shared_ptr<const runtime::LoadedKernel>> loaded_;
};

}  // namespace

std::unique_ptr<target::Target> make_cuda_target(Device place, std::unique_ptr<target::Target> host,
                                                 std::shared_ptr<Cache> cache) {
  return std::make_unique<CudaTarget>(place, std::move(host), std::move(cache));
}

std::shared_ptr<runtime::Device> make_cuda_device(Device place) {
  return std::make_shared<CudaDevice>(place);
}

}  // namespace frit::cuda
