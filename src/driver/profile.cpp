// The body of frit/profile.h.
#include "frit/profile.h"

#include "cpu/limits.h"
#include "driver/arguments.h"
#include "runtime/thread_pool.h"

namespace frit {

Limits measure_limits(int threads) {
  const int count = driver::checked_options({.threads = threads}).threads;
  return cpu::measure_limits(cpu::host_machine(), runtime::parallel_for_on(count), count);
}

}  // namespace frit
