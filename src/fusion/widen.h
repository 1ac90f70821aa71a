// Keeps the 16-bit floats that pass from stage to stage in float32. A value then rounds in the same
// places whether or not it is inlined, and a deep model does not gather one rounding for each
// kernel.
#pragma once

#include "fusion/scheduler.h"

namespace frit::fusion {

/// Changes dtypes in `graph`, which is the graph that `stage_graph` refers to. Outputs, operands of
/// host steps and values that 16 bits hold exactly, such as a transposed weight, stay as they are.
/// So do the factors of contractions, if the target multiplies 16-bit floats.
void widen_intermediates(StageGraph& stage_graph, graph::Graph& graph, const Scheduler& scheduler);

}  // namespace frit::fusion
