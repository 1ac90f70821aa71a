// Checks that an operator graph or a primitive graph is well formed. It runs after every pass.
#pragma once

#include "graph/graph.h"

namespace frit::graph {

/// Throws InternalError.
void verify(const Graph& graph);

}  // namespace frit::graph
