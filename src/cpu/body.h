// Emits a body's instructions for one point, or for one vector of points.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cpu/lanes.h"

namespace frit::cpu {

/// The value of each instruction of a body, where the instruction has been emitted.
using EmittedValues = std::vector<std::optional<Value>>;

/// Adds to `emitted` what does not change along any of the `axes`, to be done once before the loops
/// over those axes. Each loop must have at least one step. `lanes` is null for scalar code.
EmittedValues emit_invariants(Scope& scope, const loop::Body& body, EmittedValues emitted,
                              std::span<const loop::Axis> axes, const Lanes* lanes);

/// Emits whatever `emitted` lacks.
EmittedValues emit_body(Scope& scope, const loop::Body& body, EmittedValues emitted,
                        const Lanes* lanes, std::span<const Value> accumulators = {});

}  // namespace frit::cpu
