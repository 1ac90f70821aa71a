// The matrix product of bytes, by the CPU's dot-product instructions.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// The exact product of two stacks of matrices less their zero points, as int32. A zero point does
/// not change along the inner axis. Each `Op::kDot` adds `terms` products.
Handle multiply_bytes(Handle a, Handle a_zero_point, Handle b, Handle b_zero_point, int64_t terms);

}  // namespace frit::ops
