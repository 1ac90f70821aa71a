// Many models multiply with batch and heads merged into one axis, and part the two again to add a
// mask. Stages share only axes that match one to one, so this step parts the two axes throughout.
//
// Keys that are repeated for a group of heads are read at `head // group size`. Once that axis is
// split, the heads of a group are more rows of one product, which reads the keys once.
#pragma once

#include "fusion/stage_graph.h"

namespace frit::fusion {

/// Splits each batch axis that a contraction itself takes apart, and the same axis in the values
/// and stages around it. Changes shapes in `graph`, which is the graph that `stage_graph` refers
/// to, but moves no element.
void split_batches(StageGraph& stage_graph, graph::Graph& graph);

}  // namespace frit::fusion
