// A plan that is ready to run: its kernels compiled and its weights packed.
#pragma once

#include <memory>
#include <vector>

#include "base/locks.h"
#include "loop/plan.h"
#include "runtime/callee.h"
#include "runtime/schedule.h"
#include "runtime/target.h"

namespace frit::runtime {

/// Any number of threads may run one at once, each in a `Frame`.
class Program {
 public:
  /// `callees` are the functions that the plan's routines run. `watch` can stop the compiling
  /// between two kernels.
  Program(loop::Plan plan, std::vector<CalleePtr> callees, Target& target, Resources& resources,
          Watch& watch);

  const loop::Plan& plan() const { return plan_; }
  const std::vector<CalleePtr>& callees() const { return callees_; }
  const Callable& callable(int launch) const { return *callables_[launch]; }
  std::byte* constant(int array) const { return constants_[array].get(); }

  /// The program keeps one schedule between runs, since the next often has the same sizes.
  std::unique_ptr<Schedule> take_schedule() const;
  void give_back(std::unique_ptr<Schedule> schedule) const;

 private:
  loop::Plan plan_;
  std::vector<CalleePtr> callees_;
  int threads_;
  std::vector<CallablePtr> callables_;  // one for each launch
  std::vector<Memory> constants_;       // one for each array, if it is a constant

  mutable Mutex mutex_;
  mutable std::unique_ptr<Schedule> idle_schedule_;
};

}  // namespace frit::runtime
