// Reductions over a few points, as in a depthwise convolution or a pool. The points of a window are
// written out.
#pragma once

#include "cpu/scope.h"

namespace frit::cpu {

/// Loops over all the window's axes but `along`, and calls `emit` for the loop over `along`. `emit`
/// gets two versions of the stage. The fast version computes several neighbouring points, which
/// share their loads, and makes no test for an edge. The stage itself computes the remaining
/// points.
void for_each_window(Scope& scope, const loop::Stage& stage, const loop::Axis& along,
                     const std::function<void(const loop::Stage&)>& emit);

/// Calls `emit` on the inner body at each point of the window. A point that is written out is part
/// of the indices, so LLVM sees which loads of neighbouring windows are the same.
void for_each_tap(Scope& scope, const loop::Stage& stage,
                  const std::function<void(const loop::Body&)>& emit);

}  // namespace frit::cpu
