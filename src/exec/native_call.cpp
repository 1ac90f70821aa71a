#include "exec/native_call.h"

#include <algorithm>

#include "os/thread_pool.h"

namespace frit::exec {

void NativeCall::run_items(int64_t count, double nanoseconds_each, const RangeTask& task) const {
  if (count <= 0) return;
  // `useful_threads` measures work in the elements that vector code takes, and not in time.
  constexpr double kWorkPerNanosecond = 30;
  const double work = static_cast<double>(count) * nanoseconds_each * kWorkPerNanosecond;
  run_in_parallel(useful_threads(count, static_cast<int64_t>(std::min(work, 0x1p62)), threads),
                  count, task, &cancellation);
}

}  // namespace frit::exec
