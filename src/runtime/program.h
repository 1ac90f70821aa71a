// A plan that is ready to run: its kernels compiled and its weights packed.
#pragma once

#include <memory>
#include <vector>

#include "exec/execution_plan.h"
#include "os/locks.h"
#include "runtime/bound_plan.h"
#include "runtime/call.h"
#include "runtime/target.h"

namespace frit::runtime {

/// Any number of threads may run one at once, each in a `Frame`.
class Program {
 public:
  /// `callees` are the functions that the plan's host steps run. `cancellation` can stop the
  /// compiling between two kernels.
  Program(exec::ExecutionPlan plan, std::vector<CalleePtr> callees, Target& target,
          Resources& resources, Cancellation& cancellation);

  const exec::ExecutionPlan& plan() const { return plan_; }
  const std::vector<CalleePtr>& callees() const { return callees_; }
  const Callable& callable(int launch) const { return *callables_[launch]; }
  std::byte* constant(int array) const { return constants_[array].get(); }

  /// The program keeps one bound plan between runs, since the next often has the same sizes.
  std::unique_ptr<BoundPlan> take_bound_plan() const;
  void give_back(std::unique_ptr<BoundPlan> bound_plan) const;

 private:
  exec::ExecutionPlan plan_;
  std::vector<CalleePtr> callees_;
  int threads_;
  std::vector<CallablePtr> callables_;  // one for each launch
  std::vector<Memory> constants_;       // one for each array, if it is a constant

  mutable Mutex mutex_;
  mutable std::unique_ptr<BoundPlan> idle_bound_plan_;
};

}  // namespace frit::runtime
