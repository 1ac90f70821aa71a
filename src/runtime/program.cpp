#include "runtime/program.h"

#include "base/ranges.h"
#include "runtime/float_mode.h"
#include "runtime/thread_pool.h"

namespace frit::runtime {

Program::Program(loop::Plan plan, std::vector<CalleePtr> callees, Target& target,
                 Resources& resources)
    : plan_(std::move(plan)), callees_(std::move(callees)), threads_(resources.threads) {
  const StandardFloatMode mode;  // the constants in generated code are rounded too
  give_way_to_fork();
  const ParallelFor parallel_for = parallel_for_on(threads_);
  const auto kernel_of = [](const loop::Launch& launch) { return &launch.kernel; };
  callables_ = target.compile(map_to_vector(plan_.launches, kernel_of), parallel_for);
  constants_ = resources.constants->get(plan_.arrays, parallel_for);
}

std::unique_ptr<Schedule> Program::take_schedule() const {
  {
    const std::scoped_lock lock(mutex_);
    if (idle_schedule_) return std::move(idle_schedule_);
  }
  return std::make_unique<Schedule>(plan_, threads_);
}

void Program::give_back(std::unique_ptr<Schedule> schedule) const {
  const std::scoped_lock lock(mutex_);
  idle_schedule_.swap(schedule);
}

}  // namespace frit::runtime
