// Winograd's minimal filtering, for 3 by 3 convolutions with constant filters.
#pragma once

#include "ops/conv/window.h"

namespace frit::ops {

/// The convolution of `image`, which is not yet padded, if this way is allowed and faster.
/// `shape` is the result's.
std::optional<Handle> convolve_in_tiles(const Expansion& x, Handle image, Handle filter,
                                        const Padding& padding, const Shape& shape);

}  // namespace frit::ops
