// Finds the subnormal elements of float32 constants, and makes zeros of them.
#pragma once

#include <span>

#include "tensor/constant.h"

namespace frit {

/// Whether the elements are float32s, of which any is subnormal.
bool has_subnormals(DType dtype, std::span<const std::byte> elements);

/// A copy with a zero for each subnormal element. The result is `weights` itself if it has no such
/// element, or no element so large that the subnormal ones vanish beside it.
ConstantPtr without_subnormals(const ConstantPtr& weights);

}  // namespace frit
