// From a draft that may have sequences, maps and optionals to a graph, which has only tensors.
#pragma once

#include <optional>

#include "graph/draft.h"

namespace frit::containers {

struct TensorGraph {
  graph::Graph graph;
  /// The draft of tensors that `graph` was made from, unless the given draft had no containers.
  std::optional<graph::Draft> draft;
  /// The containers whose parts are among the graph's inputs, and among its outputs.
  std::vector<ContainerInfo> inputs;
  std::vector<ContainerInfo> outputs;
};

/// Makes a source graph as `graph::to_source` does, after turning containers into tensors.
TensorGraph to_tensor_graph(const graph::Draft& draft, const graph::Registry& registry);

}  // namespace frit::containers
