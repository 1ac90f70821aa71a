// Emits a body's instructions for one point, or for one vector of points.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cpu/lanes.h"

namespace frit::cpu {

/// The value of each instruction of a body, where the instruction has been emitted.
using Frame = std::vector<std::optional<Value>>;

/// Adds to `frame` what does not change along any of the `axes`, to be done once before the loops
/// over those axes. Each loop must have at least one step. `lanes` is null for scalar code.
Frame emit_invariants(Scope& scope, const loop::Body& body, Frame frame,
                      std::span<const loop::Axis> axes, const Lanes* lanes);

/// Emits whatever `frame` lacks.
Frame emit_body(Scope& scope, const loop::Body& body, Frame frame, const Lanes* lanes,
                std::span<const Value> accumulators = {});

}  // namespace frit::cpu
