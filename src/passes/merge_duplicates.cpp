#include <numeric>
#include <string>
#include <unordered_map>

#include "base/ranges.h"
#include "base/text.h"
#include "graph/digest.h"
#include "graph/op_def.h"
#include "graph/printer.h"
#include "passes/passes.h"

namespace frit::passes {
namespace {

// No primitive has a tensor for an attribute, so the attributes' text identifies them fully.
std::string node_key(const graph::Node& node) {
  return node.op->name() + list_text(node.inputs) + graph::to_string(node.attributes);
}

}  // namespace

void merge_duplicates(graph::Graph& graph, const Context& /*context*/) {
  std::vector<graph::ValueId> replacement(graph.values.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  std::unordered_map<std::string, graph::ValueId> first;
  const auto merge = [&](std::string key, graph::ValueId id) {
    replacement[id] = first.try_emplace(std::move(key), id).first->second;
  };

  for (int id = 0; id < count_of(graph.values); ++id) {
    if (graph[id].is_known()) merge(content_key(graph[id]), id);
  }
  // An output keeps its node, since its port is not redirected.
  for (graph::Node& node : graph.nodes) {
    for (graph::ValueId& input : node.inputs) {
      graph[replacement[input]].is_stored |= graph[input].is_stored;
      input = replacement[input];
    }
    if (node.action) continue;
    merge(node_key(node), node.outputs[0]);
    // The same operator on this result is then a duplicate of the operand.
    if (node.op->has(graph::Trait::kSelfInverse)) {
      const graph::Node undoing{.op = node.op, .inputs = {replacement[node.outputs[0]]}};
      first.try_emplace(node_key(undoing), node.inputs[0]);
    }
  }
  graph::remove_dead_nodes(graph);
}

}  // namespace frit::passes
