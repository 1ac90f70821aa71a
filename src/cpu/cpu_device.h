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
  CpuDevice();

  runtime::Partition partition(const runtime::Workload& workload) const override;
  runtime::QueuePtr open_queue(std::optional<void*> stream) override;

 private:
  std::unique_ptr<runtime::Queue> queue_;
};

}  // namespace frit::cpu
