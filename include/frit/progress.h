// How far the compiler has come, for a program that wants to show it.
#pragma once

#include <cstdint>

#include "frit/export.h"

namespace frit {

/// Counts of kernels over the whole process. Kernels that come from a cache are not counted.
struct Progress {
  int64_t kernels_wanted = 0;
  int64_t kernels_compiled = 0;
};

/// The counts so far. Any thread may call this function at any time.
FRIT_API Progress progress();

}  // namespace frit
