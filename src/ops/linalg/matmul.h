// What a rule that replaces the product inside a Gemm needs of that operator.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// alpha * product + beta * C, for a call of Gemm.
Handle finish_gemm(const Expansion& call, Handle product);

/// The permutation with which Gemm transposes an operand of this rank. A vector stays as it is.
Integers last_two_swapped(int rank);

}  // namespace frit::ops
