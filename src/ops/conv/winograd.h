// Winograd's minimal filtering, for 3 by 3 convolutions with constant filters.
#pragma once

#include "graph/target_info.h"
#include "ops/conv/window.h"

namespace frit::ops {

/// The side of the fastest tile of results, for a call of Conv whose result has this shape. Gives
/// nothing if the method does not apply, or if the direct sum is faster.
std::optional<int64_t> winograd_tile_side(const graph::Call& conv, const Shape& result,
                                          const graph::WinogradCosts& costs);

/// A call whose whole batch has fewer results for each channel takes the direct sum after all.
int64_t winograd_least_positions(int64_t side, const graph::WinogradCosts& costs);

}  // namespace frit::ops
