#include "specialize/cut.h"

#include <fmt/core.h>

#include "base/ranges.h"

namespace frit::specialize {

using graph::Graph;
using graph::kAbsent;
using graph::ValueId;

// Values are numbered afresh by first use, so variants with the same continuation share one
// function.
graph::Node cut_off(Graph rest, const graph::Registry& registry) {
  graph::remove_dead_nodes(rest);
  Graph body{.is_general = rest.is_general};
  std::vector<ValueId> captures;
  std::vector<ValueId> moved(rest.values.size(), kAbsent);
  const auto define = [&](ValueId& id) {
    if (id != kAbsent) id = moved[id] = body.add({.name = rest[id].name});
  };
  const auto use = [&](ValueId& id) {
    if (id == kAbsent) return;
    if (moved[id] == kAbsent) {
      captures.push_back(id);
      moved[id] = body.add({.name = rest[id].name});
      body.inputs.push_back({.declared = {.name = rest[id].name}, .value = moved[id]});
    }
    id = moved[id];
  };
  for (graph::Node& node : rest.nodes) {
    std::ranges::for_each(node.inputs, use);
    std::ranges::for_each(node.outputs, define);
  }
  for (graph::Port& output : rest.outputs) use(output.value);
  body.nodes = std::move(rest.nodes);
  body.outputs = std::move(rest.outputs);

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
