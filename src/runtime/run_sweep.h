// Runs the bands of a sweep on the host's threads.
#pragma once

#include <span>

#include "runtime/bound_sweep.h"
#include "runtime/program.h"

namespace frit::runtime {

/// `arrays` are the plan's arrays. If the run has a profiler, gives each member's time on an
/// average thread.
std::vector<Seconds> run_sweep(const Program& program, const exec::Sweep& sweep,
                               const BoundSweep& bound, std::span<const View> arrays,
                               std::byte* arena, Run& run);

}  // namespace frit::runtime
