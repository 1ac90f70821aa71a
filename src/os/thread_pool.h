// The process's one pool of worker threads. Workers start when they are first wanted, spin for a
// moment between jobs and then sleep. Any number of callers may use the pool at once, and the child
// of a fork gets a new pool.
#pragma once

#include <optional>

#include "base/parallel_for.h"
#include "frit/model.h"
#include "os/cancellation.h"

namespace frit {

/// Runs `task` as a `ParallelFor` does, on the caller and on up to `threads - 1` workers. Worker
/// numbers are below `threads`. The caller keeps polling `cancellation` while it waits for the
/// workers, which cannot see an interrupt.
void run_in_parallel(int threads, int64_t count, const RangeTask& task,
                     Cancellation* cancellation = nullptr);

ParallelFor parallel_for_on(int threads);

/// For as long as it lives, this thread's jobs run on the executor, if there is one, and not on the
/// pool. The executor outlives this object.
class LentThreads {
 public:
  explicit LentThreads(const std::optional<Executor>& executor);
  LentThreads(const LentThreads&) = delete;
  LentThreads& operator=(const LentThreads&) = delete;
  ~LentThreads();

 private:
  const Executor* outer_;
};

/// How many of `threads` this thread's jobs can have.
int available_threads(int threads);

/// How many of `threads` are worth waking for these items. `work` counts the instructions of all
/// the items, as if each instruction took one element.
int useful_threads(int64_t items, int64_t work, int threads);

}  // namespace frit
