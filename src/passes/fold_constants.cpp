#include <algorithm>
#include <optional>

#include "base/ranges.h"
#include "graph/op_def.h"
#include "passes/constant_values.h"
#include "passes/passes.h"

namespace frit::passes {
namespace {

using graph::Graph;
using graph::ValueId;

// The last constant values on the way to the outputs. A view is passed over for its operands, since
// reading through a view is free. Anything that widens or repeats a weight is passed over too.
std::vector<ValueId> choose_results(const Graph& graph, const ConstantValues& constants) {
  std::vector<bool> is_output(graph.values.size());
  for (const graph::Port& output : graph.outputs) is_output[output.value] = true;
  std::vector<bool> is_read = is_output;
  std::vector<ValueId> results;
  for (int i = count_of(graph.nodes) - 1; i >= 0; --i) {
    const graph::Node& node = graph.nodes[i];
    const ValueId id = node.outputs[0];
    if (!node.action && !is_read[id]) continue;
    const std::optional<int64_t> stored = constants.stored_bytes(id);
    if (stored && !node.op->has(graph::Trait::kView) && !node.op->has(graph::Trait::kPartial) &&
        !is_output[id] &&
        (node.op->has(graph::Trait::kPrecomputed) ||
         *static_bytes(graph[id]) <= std::max(*stored, kSmallBytes))) {
      results.push_back(id);
    } else {
      for (const ValueId input : node.inputs) is_read[input] = true;
    }
  }
  return results;
}

}  // namespace

void fold_constants(Graph& graph, const Context& context) {
  const ConstantValues constants(graph);
  const std::vector<ValueId> results = choose_results(graph, constants);
  if (results.empty()) return;

  const std::vector<ConstantPtr> folded = constants.evaluate(results, graph.values, context);
  for (int i = 0; i < count_of(folded); ++i) graph[results[i]].constant = folded[i];
  std::erase_if(graph.nodes, [&](const graph::Node& node) {
    return graph[node.outputs[0]].constant != nullptr;
  });
  graph::remove_dead_nodes(graph);
}

}  // namespace frit::passes
