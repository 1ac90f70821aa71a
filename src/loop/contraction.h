// The right operand of a contraction. The operand is one load, or a few instructions that decode a
// stored weight from several loads, such as (cast(byte) - zero point) * scale.
#pragma once

#include <vector>

#include "loop/ir.h"

namespace frit::loop {

/// The positions in `inner` of the instructions that compute the right operand, in order. The last
/// instruction is the operand itself.
std::vector<int> right_instructions(const Stage& contraction);

/// Makes the inner body the left load, then the right operand's instructions, and then the product.
/// The two operands then share nothing, even if they read the same elements.
void separate_operands(Stage& contraction);

/// The positions in `inner` of the right operand's loads.
std::vector<int> right_loads(const Stage& contraction);

bool right_depends_on(const Stage& contraction, Symbol symbol);

}  // namespace frit::loop
