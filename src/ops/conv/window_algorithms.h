// Ways to compute a convolution or a pool that suit some of their shapes.
#pragma once

#include <optional>

#include "ops/common.h"

namespace frit::ops {

/// A frit.Convolve as a sliding window, if a group's channels would leave most of a vector idle.
std::optional<Handle> convolve_as_window(const Expansion& convolve, int64_t lanes);

/// A Conv as one pointwise convolution for each tap, over the part of the image that the tap
/// reaches, if the padding is so wide that many taps would meet only zeros. The filter must be
/// finite.
bool has_wide_padding(const Expansion& conv);
Handle convolve_tap_by_tap(const Expansion& conv, const Shape& result);

/// A frit.WindowMax or a frit.WindowSum one axis at a time, if that takes far fewer steps.
std::optional<Handle> pool_axis_by_axis(const Expansion& pool);

}  // namespace frit::ops
