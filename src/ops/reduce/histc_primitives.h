// Histc as generated kernels, for a target on which the native kernel would cost two copies. Each
// element gets its bin, or `bins` if it is skipped, and a scatter counts the bins.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// Gives the counts of a call of frit.Histc.
Handle histc_of_primitives(const Expansion& histc);

}  // namespace frit::ops
