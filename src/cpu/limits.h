// Measures how fast the machine can multiply, and how fast it can read.
#pragma once

#include "base/parallel_for.h"
#include "cpu/machine.h"
#include "frit/profile.h"

namespace frit::cpu {

/// `machine` is the host, and `parallel_for` runs on `threads` threads.
Limits measure_limits(const Machine& machine, const ParallelFor& parallel_for, int threads);

}  // namespace frit::cpu
