// Weights that are stored narrower than they are used: as 16-bit floats, as bytes with a scale, or
// as fields of bytes. Whoever reads one decodes it in registers, so it is never wide in memory.
#pragma once

#include <vector>

#include "fusion/stage_graph.h"

namespace frit::fusion {

/// For each value, whether a few cheap instructions make it from constants.
std::vector<bool> find_decoded_weights(const StageGraph& stage_graph);

}  // namespace frit::fusion
