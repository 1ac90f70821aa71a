// Where Winograd's method is accurate enough. A result's rounding error follows the largest input
// of its whole tile, and an infinity spoils the tile. The ratio of that input to the largest input
// in the result's own window is the result's *contrast*. A result with too much contrast is
// *swamped*, and has to take the direct sum.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// The number of taps along each side of the filter.
inline constexpr int64_t kTaps = 3;

/// The sum over the channels is taken in runs of this length. Equal terms round alike, so the error
/// of one running total could grow with the number of channels.
inline constexpr int64_t kChannelsInRun = 32;

/// The most contrast at which an error stays below 1e-4 times the sum of the filter's magnitudes
/// times the window's largest input. Gives nothing for a filter that needs the direct sum anywhere.
std::optional<double> allowed_contrast(const Constant& filter, int64_t side);

/// The mask of swamped results, as [batch, 1, height, width]. The mask covers whole tiles, so a
/// tile reads it with no test for the edge. The mask is false past the result's `shape`. `padded`
/// is the image, padded to whole tiles of `side` by `side` results. Where `uses_tiles` is 0, all
/// results are swamped.
Handle find_swamped(Handle padded, int64_t side, double contrast, const Shape& shape,
                    const Expr& uses_tiles);

void add_winograd_accuracy(Registry& registry);

}  // namespace frit::ops
