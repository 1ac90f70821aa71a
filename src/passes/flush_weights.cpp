// Training leaves subnormal weights where a channel has died, and many CPUs take a hundred times as
// long to multiply by such a number. Beside ordinary weights, a subnormal weight adds nothing that
// a float32 sum could show.
#include "graph/op_def.h"
#include "passes/passes.h"
#include "tensor/subnormals.h"

namespace frit::passes {
namespace {

using graph::Trait;
using graph::ValueId;

// For each value, whether products read it and nothing else does, except through views.
std::vector<bool> find_factors(const graph::Graph& graph) {
  std::vector<const graph::Node*> leaves;
  graph::for_each_leaf(graph.nodes, [&](const graph::Node& node) { leaves.push_back(&node); });
  std::vector<bool> is_multiplied(graph.values.size());
  std::vector<bool> is_seen(graph.values.size());
  for (const graph::Port& output : graph.outputs) is_seen[output.value] = true;
  for (auto next = leaves.rbegin(); next != leaves.rend(); ++next) {
    const graph::Node& node = **next;
    const bool moves = node.op->has(Trait::kView) || node.op->has(Trait::kMovesWeights);
    for (int i = 0; i < count_of(node.inputs); ++i) {
      const ValueId input = node.inputs[i];
      if (input == graph::kAbsent) continue;
      const bool is_factor = node.op->has(Trait::kMultiplies) && i < 2;
      if (is_factor || (moves && is_multiplied[node.outputs[0]])) is_multiplied[input] = true;
      if (moves ? is_seen[node.outputs[0]] : !is_factor) is_seen[input] = true;
    }
  }
  for (size_t id = 0; id < is_seen.size(); ++id)
    is_multiplied[id] = is_multiplied[id] && !is_seen[id];
  return is_multiplied;
}

}  // namespace

void flush_weights(graph::Graph& graph, const Context& /*context*/) {
  const std::vector<bool> is_factor = find_factors(graph);
  for (int id = 0; id < count_of(graph.values); ++id) {
    ConstantPtr& constant = graph[id].constant;
    if (constant && is_factor[id]) constant = without_subnormals(constant);
  }
}

}  // namespace frit::passes
