// The axes of a stage that are better written out than looped over.
#pragma once

#include <vector>

#include "loop/ir.h"

namespace frit::loop {

/// The short axes on which a map's body selects, as a transform of a small tile does. When these
/// axes are written out, the selections vanish, and the points along the axes share their loads and
/// arithmetic. So fusion keeps these axes whole. At least one other axis is left.
std::vector<Axis> unrolled_axes(const Stage& stage);

/// Whether the stage reduces so few points that a loop over them would cost more than they do.
bool is_short_reduction(const Stage& stage);

/// A row of a window is written out if it has at most this many points, and the window then tests
/// for the image's edge as it goes. A longer row is a loop, and as a rule reads a padded copy.
inline constexpr int64_t kMaxWrittenOutTaps = 11;

}  // namespace frit::loop
