// A Concat or a Pad tests each element's index, to find the operand that the element comes from.
// Where those tests change at known points of an axis, each run between two such points needs no
// test.
#pragma once

#include <optional>
#include <vector>

#include "cpu/scope.h"

namespace frit::cpu {

/// One map for each run of the axis, which together do the stage's work. Gives no maps if the stage
/// has no such runs, or if they would take too much code.
std::vector<loop::Stage> segments(Scope& scope, const loop::Stage& stage, const loop::Axis& axis);

}  // namespace frit::cpu
