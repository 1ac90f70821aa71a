#include "runtime/program.h"

#include "base/ranges.h"
#include "os/float_mode.h"
#include "os/thread_pool.h"

namespace frit::runtime {
namespace {

// Polls after each item and not before it, so that even the shortest timeout gets an item done.
ParallelFor stoppable_parallel_for(int threads, Cancellation& cancellation) {
  return [threads, &cancellation](int64_t count, const RangeTask& task) {
    const auto one_by_one = [&](int64_t begin, int64_t end, int worker) {
      for (int64_t item = begin; item < end; ++item) {
        task(item, item + 1, worker);
        cancellation.check();
      }
    };
    run_in_parallel(threads, count, one_by_one, &cancellation);
  };
}

}  // namespace

Program::Program(exec::ExecutionPlan plan, std::vector<CalleePtr> callees, Target& target,
                 Resources& resources, Cancellation& cancellation)
    : plan_(std::move(plan)), callees_(std::move(callees)), threads_(resources.threads) {
  const StandardFloatMode mode;  // the constants in generated code are rounded too
  give_way_to_fork();
  const auto kernel_of = [](const exec::Launch& launch) { return &launch.kernel; };
  callables_ = target.compile(map_to_vector(plan_.launches, kernel_of),
                              stoppable_parallel_for(threads_, cancellation));
  constants_ = resources.constants->get(plan_.arrays, parallel_for_on(threads_));
}

std::unique_ptr<BoundPlan> Program::take_bound_plan() const {
  {
    const std::scoped_lock lock(mutex_);
    if (idle_bound_plan_) return std::move(idle_bound_plan_);
  }
  return std::make_unique<BoundPlan>(plan_, threads_);
}

void Program::give_back(std::unique_ptr<BoundPlan> bound_plan) const {
  const std::scoped_lock lock(mutex_);
  idle_bound_plan_.swap(bound_plan);
}

}  // namespace frit::runtime
