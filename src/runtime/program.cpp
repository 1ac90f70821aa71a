#include "runtime/program.h"

#include "base/ranges.h"
#include "runtime/float_mode.h"
#include "runtime/thread_pool.h"

namespace frit::runtime {
namespace {

// Polls after each item and not before it, so that even the shortest timeout gets an item done.
ParallelFor stoppable_parallel_for(int threads, Watch& watch) {
  return [threads, &watch](int64_t count, const RangeTask& task) {
    const auto one_by_one = [&](int64_t begin, int64_t end, int seat) {
      for (int64_t item = begin; item < end; ++item) {
        task(item, item + 1, seat);
        watch.check();
      }
    };
    run_in_parallel(threads, count, one_by_one, &watch);
  };
}

}  // namespace

Program::Program(loop::Plan plan, std::vector<CalleePtr> callees, Target& target,
                 Resources& resources, Watch& watch)
    : plan_(std::move(plan)), callees_(std::move(callees)), threads_(resources.threads) {
  const StandardFloatMode mode;  // the constants in generated code are rounded too
  give_way_to_fork();
  const auto kernel_of = [](const loop::Launch& launch) { return &launch.kernel; };
  callables_ = target.compile(map_to_vector(plan_.launches, kernel_of),
                              stoppable_parallel_for(threads_, watch));
  constants_ = resources.constants->get(plan_.arrays, parallel_for_on(threads_));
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
