// The host as a device: a launch runs on the thread pool, and is done when it returns.
#pragma once

#include "loop/arguments.h"
#include "loop/ir.h"
#include "runtime/device.h"

namespace frit::cpu {

/// A kernel that runs in this process, as machine code or in the interpreter.
class Callable : public runtime::LoadedKernel {
 public:
  /// Returns loop::kSuccess or a fault. Any number of threads may run the kernel at once.
  virtual int run(const loop::KernelArguments& arguments) const = 0;
};

std::shared_ptr<const Callable> interpreted(loop::Kernel kernel);

/// Every kernel that this device is given must be a `Callable`.
class CpuDevice : public runtime::Device {
 public:
  runtime::Partition partition(int64_t items, int64_t work, int threads) const override;
  void launch(const Request& request, Cancellation& cancellation) override;
  void wait() override {}
};

}  // namespace frit::cpu
