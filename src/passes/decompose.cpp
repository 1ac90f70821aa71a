#include "passes/passes.h"

namespace frit::passes {

void decompose(graph::Graph& graph, const Context& /*context*/) {
  std::vector<graph::Node> leaves;
  graph::for_each_leaf(graph.nodes, [&](graph::Node& node) { leaves.push_back(std::move(node)); });
  graph.nodes = std::move(leaves);
  graph::remove_dead_nodes(graph);
}

}  // namespace frit::passes
