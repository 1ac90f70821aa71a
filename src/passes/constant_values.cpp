#include "passes/constant_values.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/ranges.h"
#include "tensor/tensor.h"

namespace frit::passes {

using graph::ValueId;

std::optional<int64_t> static_bytes(const graph::Value& value) {
  const std::optional<graph::Integers> sizes = graph::static_sizes(value.type.shape);
  return sizes ? std::optional(byte_count(value.type.dtype, *sizes)) : std::nullopt;
}

ConstantValues::ConstantValues(const graph::Graph& graph)
    : stored_bytes_(map_to_vector(graph.values,
                                  [](const graph::Value& value) {
                                    return value.constant ? static_bytes(value) : std::nullopt;
                                  })),
      producers_(graph.values.size()) {
  const auto is_fixed = [&](ValueId id) { return stored_bytes_[id].has_value(); };
  graph::for_each_leaf(graph.nodes, [&](const graph::Node& node) {
    if (node.action || !std::ranges::all_of(node.inputs, is_fixed)) return;
    if (graph::has_symbols(node.attributes)) return;
    int64_t bytes = 0;
    for (const ValueId input : node.inputs) bytes = std::max(bytes, *stored_bytes_[input]);
    stored_bytes_[node.outputs[0]] = bytes;
    producers_[node.outputs[0]] = count_of(primitives_);
    primitives_.push_back(&node);
  });
}

// Only the values' ancestors are copied, so that many small evaluations take linear time.
std::vector<ConstantPtr> ConstantValues::evaluate(std::span<const ValueId> ids,
                                                  std::span<const graph::Value> values,
                                                  const Context& context) const {
  std::set<int> needed;
  for (std::vector wanted(ids.begin(), ids.end()); !wanted.empty();) {
    const ValueId id = wanted.back();
    wanted.pop_back();
    if (values[id].constant || !needed.insert(producers_[id]).second) continue;
    const std::vector<ValueId>& inputs = primitives_[producers_[id]]->inputs;
    wanted.insert(wanted.end(), inputs.begin(), inputs.end());
  }
  graph::Graph part;
  std::unordered_map<ValueId, ValueId> moved;
  const auto move_in = [&](ValueId& id) {
    if (!moved.contains(id)) moved[id] = part.add(values[id]);
    id = moved[id];
  };
  for (const int position : needed) {
    graph::Node& node = part.nodes.emplace_back(*primitives_[position]);
    std::ranges::for_each(node.inputs, move_in);
    std::ranges::for_each(node.outputs, move_in);
  }
  for (const ValueId id : ids) {
    part.outputs.push_back({.value = moved[id]});
    part[moved[id]].given_strides.reset();
  }
  return context.evaluate(part);
}

}  // namespace frit::passes
