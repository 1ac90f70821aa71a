// What rules need of the convolution of bytes.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// The filter of the same convolution, with each `count` of its groups made into one. The new
/// weights are zero points, which add nothing.
Handle merge_groups(Handle filter, Handle zero_point, int64_t groups, int64_t count);

}  // namespace frit::ops
