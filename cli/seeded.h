// Made-up data for the inputs that the user does not give.
#pragma once

#include <cstdint>
#include <vector>

#include "frit/tensor.h"

namespace frit::cli {

/// Floats lie in [-1, 1). Integers are 0 or 1, which is valid as a token, a mask, a type id or an
/// index alike. One seed gives the same values on every machine.
Tensor seeded_tensor(DType dtype, std::vector<int64_t> shape, uint64_t seed);

}  // namespace frit::cli
