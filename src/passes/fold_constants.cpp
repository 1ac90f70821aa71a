#include <algorithm>
#include <optional>

#include "base/ranges.h"
#include "graph/op_def.h"
#include "passes/passes.h"
#include "tensor/tensor.h"

namespace frit::passes {
namespace {

using graph::Graph;
using graph::ValueId;

// A result this small is worth having whatever it was made from.
constexpr int64_t kSmallBytes = int64_t{64} << 10;

std::optional<int64_t> static_bytes(const graph::Value& value) {
  const std::optional<graph::Integers> sizes = graph::static_sizes(value.type.shape);
  return sizes ? std::optional(byte_count(value.type.dtype, *sizes)) : std::nullopt;
}

// For each value that depends on constants alone, the bytes of the largest of those.
std::vector<std::optional<int64_t>> find_stored_bytes(const Graph& graph) {
  auto stored = map_to_vector(graph.values, [](const graph::Value& value) {
    return value.constant ? static_bytes(value) : std::nullopt;
  });
  const auto is_fixed = [&](ValueId id) { return stored[id].has_value(); };
  for (const graph::Node& node : graph.nodes) {
    if (node.action || !std::ranges::all_of(node.inputs, is_fixed)) continue;
    if (graph::has_symbols(node.attributes)) continue;
    int64_t bytes = 0;
    for (const ValueId input : node.inputs) bytes = std::max(bytes, *stored[input]);
    stored[node.outputs[0]] = bytes;
  }
  return stored;
}

// The last constant values on the way to the outputs. A view is passed over for its operands, since
// reading through it is free, and so is anything that widens or repeats a weight.
std::vector<ValueId> choose_results(const Graph& graph) {
  const std::vector<std::optional<int64_t>> stored = find_stored_bytes(graph);
  std::vector<bool> is_output(graph.values.size());
  for (const graph::Port& output : graph.outputs) is_output[output.value] = true;
  std::vector<bool> is_read = is_output;
  std::vector<ValueId> results;
  for (int i = count_of(graph.nodes) - 1; i >= 0; --i) {
    const graph::Node& node = graph.nodes[i];
    const ValueId id = node.outputs[0];
    if (!node.action && !is_read[id]) continue;
    if (stored[id] && !node.op->has(graph::Trait::kView) && !node.op->has(graph::Trait::kPartial) &&
        !is_output[id] &&
        (node.op->has(graph::Trait::kPrecomputed) ||
         *static_bytes(graph[id]) <= std::max(*stored[id], kSmallBytes))) {
      results.push_back(id);
    } else {
      for (const ValueId input : node.inputs) is_read[input] = true;
    }
  }
  return results;
}

}  // namespace

void fold_constants(Graph& graph, const Context& context) {
  const std::vector<ValueId> results = choose_results(graph);
  if (results.empty()) return;

  Graph part{.values = graph.values, .nodes = graph.nodes};
  for (const ValueId id : results) part.outputs.push_back({.value = id});
  graph::remove_dead_nodes(part);
  const std::vector<Tensor> tensors = context.evaluate(part);

  for (int i = 0; i < count_of(tensors); ++i) {
    graph[results[i]].constant = std::make_shared<Constant>(tensors[i]);
  }
  std::erase_if(graph.nodes, [&](const graph::Node& node) {
    return graph[node.outputs[0]].constant != nullptr;
  });
  graph::remove_dead_nodes(graph);
}

}  // namespace frit::passes
