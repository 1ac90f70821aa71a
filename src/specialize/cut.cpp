#include "specialize/cut.h"

#include <fmt/core.h>

#include "base/ranges.h"

namespace frit::specialize {

using graph::Graph;
using graph::kAbsent;
using graph::ValueId;

// Values are numbered afresh by first use, so variants with the same continuation share one
// function.
graph::Node cut_off(Graph put_off, const graph::Registry& registry) {
  graph::remove_dead_nodes(put_off);
  Graph body{.is_general = put_off.is_general};
  std::vector<ValueId> captures;
  std::vector<ValueId> moved(put_off.values.size(), kAbsent);
  const auto define = [&](ValueId& id) {
    if (id != kAbsent) id = moved[id] = body.add({.name = put_off[id].name});
  };
  const auto use = [&](ValueId& id) {
    if (id == kAbsent) return;
    if (moved[id] == kAbsent) {
      captures.push_back(id);
      moved[id] = body.add({.name = put_off[id].name});
      body.inputs.push_back({.declared = {.name = put_off[id].name}, .value = moved[id]});
    }
    id = moved[id];
  };
  for (graph::Node& node : put_off.nodes) {
    std::ranges::for_each(node.inputs, use);
    std::ranges::for_each(node.outputs, define);
  }
  for (graph::Port& output : put_off.outputs) use(output.value);
  body.nodes = std::move(put_off.nodes);
  body.outputs = std::move(put_off.outputs);

  graph::Node node{.op = registry.find("frit.Continue"),
                   .inputs = captures,
                   .outputs = std::vector<ValueId>(body.outputs.size()),
                   .origin = body.nodes.empty()
                                 ? fmt::format("'{}' (output)", body.outputs[0].declared.name)
                                 : body.nodes[0].origin};
  node.bodies.push_back({std::make_shared<const Graph>(std::move(body)), count_of(captures)});
  return node;
}

}  // namespace frit::specialize
