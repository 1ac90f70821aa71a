// Checks that an operator graph or a primitive graph is well formed. The verifier runs after every
// pass.
#pragma once

#include "graph/graph.h"

namespace frit::graph {

/// Throws InternalError if the graph is malformed.
void verify(const Graph& graph);

}  // namespace frit::graph
