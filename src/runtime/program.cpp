#include "runtime/program.h"

#include "base/ranges.h"
#include "runtime/thread_pool.h"

namespace frit::runtime {

Program::Program(loop::Plan plan, std::vector<CalleePtr> callees, Target& target,
                 Resources& resources)
    : plan_(std::move(plan)),
      callees_(std::move(callees)),
      threads_(resources.threads),
      constants_(plan_.arrays.size()) {
  const ParallelFor parallel_for = parallel_for_on(threads_);
  const auto kernel_of = [](const loop::Launch& launch) { return &launch.kernel; };
  callables_ = target.compile(map_to_vector(plan_.launches, kernel_of), parallel_for);
  for (int id = 0; id < count_of(plan_.arrays); ++id) {
    const loop::Array& array = plan_.arrays[id];
    if (array.home != loop::Array::Home::kConstant) continue;
    constants_[id] = resources.constants.get(*array.constant, array.packing, parallel_for);
  }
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
