#include "driver/prune.h"

#include <algorithm>
#include <ranges>

#include "base/ranges.h"
#include "graph/op_def.h"

namespace frit::driver {
namespace {

std::vector<bool> keep_outputs(graph::Graph& graph, const OutputSet& kept);

template <typename Items>
auto items_at(const Items& items, const std::vector<int>& positions) {
  return map_to_vector(positions, [&](int position) { return items[position]; });
}

std::vector<int> needed_positions(std::span<const graph::ValueId> ids,
                                  const std::vector<bool>& needed) {
  std::vector<int> positions;
  for (int i = 0; i < count_of(ids); ++i) {
    if (ids[i] != graph::kAbsent && needed[ids[i]]) positions.push_back(i);
  }
  return positions;
}

// A branch whose bodies do not fit it stays whole, for the specialiser to refuse.
bool is_valid_branch(const graph::Node& node) {
  return node.op->selector() && std::ranges::all_of(node.bodies, [&](const graph::Body& body) {
           return body.graph->outputs.size() == node.outputs.size() &&
                  count_of(body.graph->inputs) == body.capture_count;
         });
}

// Each body also loses the captures that it no longer reads, so that their producers can go.
void keep_results(graph::Node& branch, const OutputSet& kept) {
  std::vector<graph::ValueId> inputs(branch.operands().begin(), branch.operands().end());
  std::vector<graph::Body> bodies;
  for (int i = 0; i < count_of(branch.bodies); ++i) {
    graph::Graph body = *branch.bodies[i].graph;
    const std::vector<bool> needed = keep_outputs(body, kept);
    const std::vector<int> captures = needed_positions(
        map_to_vector(body.inputs, [](const graph::Port& port) { return port.value; }), needed);
    body.inputs = items_at(body.inputs, captures);
    std::ranges::copy(items_at(branch.captures(i), captures), std::back_inserter(inputs));
    bodies.push_back({std::make_shared<const graph::Graph>(std::move(body)), count_of(captures)});
  }
  branch.inputs = std::move(inputs);
  branch.bodies = std::move(bodies);
  branch.outputs = items_at(branch.outputs, kept);
}

// Returns whether each value is still needed.
std::vector<bool> keep_outputs(graph::Graph& graph, const OutputSet& kept) {
  graph.outputs = items_at(graph.outputs, kept);
  std::vector<bool> needed(graph.values.size());
  for (const graph::Port& output : graph.outputs) needed[output.value] = true;
  for (graph::Node& node : std::views::reverse(graph.nodes)) {
    const OutputSet results = needed_positions(node.outputs, needed);
    if (results.empty()) continue;
    if (is_valid_branch(node)) keep_results(node, results);
    for (const graph::ValueId input : node.inputs) {
      if (input != graph::kAbsent) needed[input] = true;
    }
  }
  graph::remove_dead_nodes(graph);
  return needed;
}

}  // namespace

graph::Graph pruned(graph::Graph source, const OutputSet& outputs) {
  if (outputs.size() < source.outputs.size()) keep_outputs(source, outputs);
  return source;
}

}  // namespace frit::driver
