// A CPU target of which a test replaces one part.
#pragma once

#include "cpu/cpu_target.h"

namespace frit::testing {

class ForwardingTarget : public target::Target {
 public:
  explicit ForwardingTarget(const cpu::Machine& machine) : cpu_(cpu::make_cpu_target(machine)) {}

  graph::TargetInfo info() const override { return cpu_->info(); }
  const fusion::Scheduler& scheduler() const override { return cpu_->scheduler(); }
  std::shared_ptr<runtime::Device> device() const override { return cpu_->device(); }
  runtime::LoadedKernels compile(target::Kernels kernels,
                                 const ParallelFor& parallel_for) override {
    return cpu_->compile(kernels, parallel_for);
  }
  runtime::LoadedKernels interpret(target::Kernels kernels) override {
    return cpu_->interpret(kernels);
  }
  std::vector<std::string> list_code(target::Kernels kernels,
                                     target::Listing listing) const override {
    return cpu_->list_code(kernels, listing);
  }

 private:
  std::unique_ptr<target::Target> cpu_;
};

}  // namespace frit::testing
