// The axes of a stage that are better written out than looped over.
#pragma once

#include <vector>

#include "loop/ir.h"

namespace frit::loop {

/// The short axes on which a map's body selects, as a transform of a small tile does. When these
/// axes are written out, the selections vanish, and the points along the axes share their loads and
/// arithmetic. So fusion keeps these axes whole. At least one other axis is left.
std::vector<Axis> unrolled_axes(const Stage& stage);

/// Whether the stage reduces a few points, as a depthwise convolution or a pool does.
bool is_window(const Stage& stage);

/// A window of up to 3 by 3 points is written out whole, and tests for the image's edge as it goes.
/// A larger window loops over its rows, and as a rule reads a padded copy.
inline constexpr int64_t kMaxWrittenOutTaps = 9;

}  // namespace frit::loop
