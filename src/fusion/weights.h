// Weights that are stored narrower than they are used: as 16-bit floats, as bytes with a scale, or
// as fields of bytes. A stage that reads such a weight decodes it in registers, so the weight is
// never wide in memory.
#pragma once

#include <vector>

#include "fusion/stage_graph.h"

namespace frit::fusion {

/// For each value, whether a few cheap instructions make the value from constants.
std::vector<bool> find_decoded_weights(const StageGraph& stage_graph);

/// For each value, whether it widens bytes in a few cheap instructions, as DequantizeLinear does.
/// Each reader does better to repeat those instructions than to load the wide value.
std::vector<bool> find_widened_bytes(const StageGraph& stage_graph);

}  // namespace frit::fusion
