#include "runtime/program.h"

#include <mutex>

#include "os/thread_pool.h"

namespace frit::runtime {

Program::Program(const exec::ExecutionPlan& plan, LoadedKernels kernels,
                 std::vector<CalleePtr> callees, Resources& resources)
    : plan_(plan),
      kernels_(std::move(kernels)),
      callees_(std::move(callees)),
      device_(resources.device),
      threads_(resources.threads),
      constants_(resources.constants->get(plan.arrays, parallel_for_on(threads_))),
      events_(find_buffer_events(plan)) {}

std::unique_ptr<BoundPlan> Program::new_bound_plan() const {
  return std::make_unique<BoundPlan>(plan_, *device_, threads_);
}

std::unique_ptr<BoundPlan> Program::take_bound_plan() const {
  {
    const std::scoped_lock lock(mutex_);
    if (idle_bound_plan_) return std::move(idle_bound_plan_);
  }
  return new_bound_plan();
}

void Program::give_back(std::unique_ptr<BoundPlan> bound_plan) const {
  const std::scoped_lock lock(mutex_);
  idle_bound_plan_.swap(bound_plan);
}

}  // namespace frit::runtime
