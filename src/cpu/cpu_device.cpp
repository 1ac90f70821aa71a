#include "cpu/cpu_device.h"

#include <algorithm>
#include <functional>

#include "frit/error.h"
#include "loop/interpreter.h"
#include "os/thread_pool.h"

namespace frit::cpu {
namespace {

// The work between two polls of the cancellation, which takes some tens of milliseconds. A kernel
// that starts again may have to pack an operand again.
constexpr int64_t kWorkAtOnce = int64_t{1} << 28;

class InterpretedKernel : public Callable {
 public:
  explicit InterpretedKernel(loop::Kernel kernel) : kernel_(std::move(kernel)) {}

  int run(const loop::KernelArguments& arguments) const override {
    return interpret(kernel_, arguments);
  }

 private:
  loop::Kernel kernel_;
};

// The queue has no state, so all the calls on a device share one.
class CpuQueue : public runtime::Queue {
 public:
  void launch(const Request& request, Cancellation& cancellation) override;
  Seconds time(const Request& request, Cancellation& cancellation) override {
    const auto start = std::chrono::steady_clock::now();
    launch(request, cancellation);
    return std::chrono::steady_clock::now() - start;
  }
  void submit() override {}
  void wait() override {}

  void upload(const runtime::Transfer& transfer) override {
    copy(transfer.from, transfer.to, transfer.bytes);
  }
  void download(std::span<const runtime::Transfer> transfers) override {
    for (const auto& [from, to, bytes] : transfers) copy(from, to, bytes);
  }
  void follow_caller(const void* /*address*/) override {}
  void close() noexcept override {}
};

}  // namespace

std::shared_ptr<const Callable> interpreted(loop::Kernel kernel) {
  return std::make_shared<InterpretedKernel>(std::move(kernel));
}

CpuDevice::CpuDevice() : queue_(std::make_unique<CpuQueue>()) {}

runtime::Partition CpuDevice::partition(const runtime::Workload& workload) const {
  return {
      .workers = useful_threads(workload.items, workload.work, workload.threads),
      .scratch_bytes = workload.scratch_bytes,
      .items_at_once = std::max<int64_t>(workload.items / (1 + (workload.work / kWorkAtOnce)), 1)};
}

runtime::QueuePtr CpuDevice::open_queue(std::optional<void*> stream) {
  if (stream) throw InputError("a CUDA stream needs a GPU for its device, and not the CPU");
  return runtime::QueuePtr(queue_.get());
}

void CpuQueue::launch(const Request& request, Cancellation& cancellation) {
  const runtime::BoundLaunch& bound = request.bound;
  const int64_t items_at_once = bound.partition.items_at_once;
  const auto run_range = [&](int64_t begin, int64_t end, int worker) {
    for (; begin < end; begin += items_at_once) {
      cancellation.check();
      const int status = static_cast<const Callable&>(request.kernel)
                             .run({
                                 .buffers = request.buffers.data(),
                                 .sizes = bound.sizes.data(),
                                 .scratch = request.arena + bound.scratch_offset +
                                            (worker * bound.partition.scratch_bytes),
                                 .begin = begin,
                                 .end = begin + std::min(items_at_once, end - begin),
                                 .cancellation = &cancellation,
                             });
      if (status == loop::kSuccess) continue;
      cancellation.check();
      throw InputError(request.faults[status]);
    }
  };
  if (bound.partition.workers == 1) {
    run_range(0, bound.items, 0);
  } else {
    run_in_parallel(bound.partition.workers, bound.items, std::cref(run_range), &cancellation);
  }
}

}  // namespace frit::cpu
