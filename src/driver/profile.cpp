// The body of frit/profile.h.
#include "frit/profile.h"

#include "cpu/limits.h"
#include "jit/options.h"
#include "os/thread_pool.h"

namespace frit {

Limits measure_limits(int threads) {
  const int count = jit::checked_options({.threads = threads}).threads;
  return cpu::measure_limits(cpu::host_machine(), parallel_for_on(count), count);
}

}  // namespace frit
