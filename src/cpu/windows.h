// Reductions over a few points, as in a depthwise convolution or a pool. They are written out.
#pragma once

#include "cpu/scope.h"

namespace frit::cpu {

/// Loops over all the window's axes but `along`, and calls `emit` for the loop over that one. It
/// gets two forms of the stage. One does several neighbouring points, which share their loads, and
/// tests for no edge. The stage itself does what is left.
void for_each_window(Scope& scope, const loop::Stage& stage, const loop::Axis& along,
                     const std::function<void(const loop::Stage&)>& emit);

}  // namespace frit::cpu
