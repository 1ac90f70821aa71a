// An execution plan that is ready to run: its kernels are loaded and its weights are packed.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "exec/execution_plan.h"
#include "os/locks.h"
#include "runtime/bound_plan.h"
#include "runtime/buffer_events.h"
#include "runtime/call.h"

namespace frit::runtime {

/// Any number of threads may run a program at once, each in a `Frame`.
class Program {
 public:
  /// The plan outlives the program. There is a kernel for each launch, and `callees` are the
  /// functions that the host steps run.
  Program(const exec::ExecutionPlan& plan, LoadedKernels kernels, std::vector<CalleePtr> callees,
          Resources& resources);

  const exec::ExecutionPlan& plan() const { return plan_; }
  const std::vector<CalleePtr>& callees() const { return callees_; }
  const LoadedKernel& kernel(int launch) const { return *kernels_[launch]; }
  /// Puts the constants on the device, unless they are there. `constant` needs that.
  void hold_constants() const;
  View constant(int array) const {
    const exec::Array& planned = plan_.arrays[array];
    return {planned.dtype, planned.constant->shape(), constants_[array].get(),
            planned.packing ? nullptr : packed_[array].memory.get()};
  }
  /// What an input's address must be a multiple of. A GPU needs more than the size of an element
  /// where a kernel loads bytes as words.
  int64_t alignment(int input) const { return alignments_[input]; }
  frit::Device place() const { return device_->place(); }
  const BufferEvents& events(int step) const { return events_[step]; }
  int threads() const { return threads_; }

  /// The result has no sizes yet.
  std::unique_ptr<BoundPlan> new_bound_plan() const;
  /// The program keeps one bound plan between runs, since the next run often has the same sizes.
  /// `threads` is at most the program's.
  std::unique_ptr<BoundPlan> take_bound_plan(int threads) const;
  void give_back(std::unique_ptr<BoundPlan> bound_plan) const;

 private:
  const exec::ExecutionPlan& plan_;
  LoadedKernels kernels_;
  std::vector<CalleePtr> callees_;
  std::shared_ptr<Device> device_;
  int threads_;
  /// Each array on the host and on the device. The memory is null unless the array is a constant.
  std::vector<PackedConstant> packed_;
  mutable std::vector<Memory> constants_;
  mutable std::atomic<bool> holds_constants_ = false;
  std::vector<BufferEvents> events_;
  std::vector<int64_t> alignments_;

  mutable Mutex mutex_;
  mutable std::unique_ptr<BoundPlan> idle_bound_plan_;
};

}  // namespace frit::runtime
