// The right operand of a contraction. It is one load, or a few instructions that decode a stored
// weight from several, such as (cast(byte) - zero point) * scale.
#pragma once

#include <vector>

#include "loop/ir.h"

namespace frit::loop {

/// The positions in `inner` of all that computes the right operand, in order. The last is that.
std::vector<int> right_instructions(const Stage& contraction);

/// Those of them that are loads.
std::vector<int> right_loads(const Stage& contraction);

bool right_depends_on(const Stage& contraction, Symbol symbol);

}  // namespace frit::loop
