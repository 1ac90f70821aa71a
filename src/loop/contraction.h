// The parts of a contraction's inner body. The right operand is one load, or a few instructions
// that decode a stored weight from several loads, such as (cast(byte) - zero point) * scale.
#pragma once

#include <vector>

#include "loop/ir.h"

namespace frit::loop {

/// The instruction and all that it is computed from, in order. A kBlockSum is left out, with its
/// operand.
std::vector<int> computation_of(const Body& body, int result);

/// How many of the reduced axes lie outside a kBlockSum: all of them, if the stage has none.
int axes_outside_blocks(const Stage& stage);

/// The positions in `inner` of the instructions that compute the right operand, in order. The last
/// instruction is the operand itself.
std::vector<int> right_instructions(const Stage& contraction);

/// Makes the inner body the left load, the right operand's instructions and the product. Any
/// kBlockSum comes next, and then the instructions that scale it. The parts share nothing, even if
/// they read the same elements.
void separate_operands(Stage& contraction);

/// The right operand's instructions as a body of their own. The operands must be separate.
Body right_operand(const Stage& contraction);

/// Puts `load` in the place of the right operand of a contraction whose operands are separate.
void replace_right_operand(Stage& contraction, Instruction load);

/// The positions in `inner` of the right operand's loads, and of the loads that scale a block's
/// columns.
std::vector<int> right_loads(const Stage& contraction);

bool right_depends_on(const Stage& contraction, Symbol symbol);

}  // namespace frit::loop
