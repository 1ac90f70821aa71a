// Convolution, for the operators that take the attributes of Conv.
#pragma once

#include "ops/conv/window.h"

namespace frit::ops {

/// Pads `image` with zeros and convolves it, as the call's window attributes and "group" say. The
/// image has the shape of the call's first operand.
Handle convolve(const Expansion& x, Handle image, Handle filter);

}  // namespace frit::ops
