#include "jit/load_kernels.h"

#include "os/float_mode.h"
#include "os/locks.h"
#include "os/thread_pool.h"

namespace frit::jit {

runtime::LoadedKernels load_kernels(const exec::ExecutionPlan& plan, target::Target& target,
                                    int threads, Cancellation& cancellation) {
  const FloatMode mode;  // the constants in generated code are rounded too
  give_way_to_fork();
  // Polls after each item and not before, so that even the shortest timeout gets an item done.
  const auto stoppable_parallel_for = [&](int64_t count, const RangeTask& task) {
    const auto one_by_one = [&](int64_t begin, int64_t end, int worker) {
      for (int64_t item = begin; item < end; ++item) {
        task(item, item + 1, worker);
        cancellation.check();
      }
    };
    run_in_parallel(threads, count, one_by_one, &cancellation);
  };
  return target.compile(plan.kernels(), stoppable_parallel_for);
}

}  // namespace frit::jit
