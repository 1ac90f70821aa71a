// What each arithmetic instruction means. Folding and the interpreter both call these functions,
// and generated code is tested against them.
#pragma once

#include "loop/ir.h"

namespace frit::loop {

Scalar compute(Op op, Scalar a, Scalar b);

/// Computes a cast, a select or any instruction of one or two operands.
Scalar compute(const Instruction& instruction, const std::array<Scalar, 3>& operands);

}  // namespace frit::loop
