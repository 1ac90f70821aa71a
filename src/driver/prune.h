// Cuts a source graph down to what some of its outputs need.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace frit::driver {

/// Positions among a graph's outputs, in ascending order and each once.
using OutputSet = std::vector<int>;

/// The graph with only these outputs, and with all its inputs. The nodes that the outputs do not
/// need are dropped, and so are the results of branches that they do not need.
graph::Graph pruned(graph::Graph source, const OutputSet& outputs);

}  // namespace frit::driver
