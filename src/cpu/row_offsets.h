// Where the rows of a strip start. A convolution's rows are pixels, whose offsets take several
// divisions each. But the offsets step evenly until a line of the image ends, so only the first
// pixel of a line needs the divisions.
#pragma once

#include "cpu/scope.h"

namespace frit::cpu {

/// A vector of `count` offsets, for the values of `row` from `first` on. Rows from `height` on
/// repeat the last one.
Value row_offsets(Scope& scope, const Expr& offset, Symbol row, const Expr& first,
                  const Expr& height, int count);

}  // namespace frit::cpu
