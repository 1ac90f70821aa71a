// The body of frit/profile.h.
#include "frit/profile.h"

#include "hardware/hardware.h"
#include "jit/options.h"

namespace frit {

Limits measure_limits(int threads) {
  return hardware::measure_host(jit::checked_options({.threads = threads}).threads);
}

}  // namespace frit
