// From a draft that may have sequences and optionals to a graph, which has only tensors.
#pragma once

#include "graph/draft.h"

namespace frit::containers {

/// Makes a source graph as `graph::to_source` does, after turning sequences and optionals into
/// tensors.
graph::Graph to_tensor_graph(const graph::Draft& draft, const graph::Registry& registry);

}  // namespace frit::containers
