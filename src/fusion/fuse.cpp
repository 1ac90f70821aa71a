#include "fusion/fuse.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/ranges.h"
#include "cpu/schedule/assemble.h"
#include "fusion/group.h"
#include "fusion/split_batches.h"
#include "fusion/stage_graph.h"
#include "fusion/widen.h"
#include "graph/op_def.h"
#include "loop/verifier.h"

namespace frit::fusion {

namespace {

void add_host_step(const graph::Node& node, ArrayTable& arrays, Result& result) {
  const auto arrays_of = [&](std::span<const ValueId> ids) {
    return map_to_vector(ids, [&](ValueId id) { return arrays.of_value(id); });
  };
  result.plan.steps.push_back({exec::Step::Kind::kHost, count_of(result.plan.host_steps)});
  exec::HostStep& host_step =
      result.plan.host_steps.emplace_back(exec::HostStep{.action = *node.action,
                                                         .operands = arrays_of(node.operands()),
                                                         .results = arrays_of(node.outputs),
                                                         .source = node.origin});
  const bool is_cut = std::holds_alternative<exec::Continue>(host_step.action);
  for (int i = 0; i < count_of(node.bodies); ++i) {
    const graph::Body& body = node.bodies[i];
    host_step.bodies.push_back(
        {count_of(result.subgraphs), arrays_of(node.captures(i)), body.sizes});
    const bool is_one_of_many = node.op->bodies().back().is_repeated;
    result.subgraphs.push_back(
        {body.graph, fmt::format("{}{} {} node {}", node.op->body_name(i),
                                 is_one_of_many ? fmt::format(" {}", i) : "",
                                 is_cut ? "of the graph from" : "of", node.origin)});
  }
}

// Those of each phase come after its kernels.
std::vector<const graph::Node*> routines_in_order(const graph::Graph& graph,
                                                  const std::vector<int>& phases) {
  std::vector<const graph::Node*> host_steps;
  for (const graph::Node& node : graph.nodes) {
    if (node.action) host_steps.push_back(&node);
  }
  std::ranges::stable_sort(host_steps, {},
                           [&](const graph::Node* node) { return phases[node->outputs[0]]; });
  return host_steps;
}

}  // namespace

Result fuse(const graph::Graph& graph, sym::Facts& facts, const Settings& settings) {
  graph::Graph retyped = graph;  // some rules change the types of values that only kernels see
  StageGraph stage_graph = lower_graph(retyped, facts);
  if (settings.fuse) {
    inline_maps(stage_graph);
    append_epilogues(stage_graph);
    split_batches(stage_graph, retyped);
  }
  widen_intermediates(stage_graph, retyped);
  Grouping grouping = form_groups(stage_graph, settings);

  ArrayTable arrays(retyped);
  Result result{.refusals = std::move(grouping.refusals)};
  const std::vector<int> phases = stage_graph.phases();
  const std::vector<const graph::Node*> host_steps = routines_in_order(graph, phases);
  auto next = host_steps.begin();
  for (const Group& group : grouping.groups) {
    while (next != host_steps.end() && phases[(*next)->outputs[0]] <= group.phase) {
      add_host_step(**next++, arrays, result);
    }
    result.plan.steps.push_back({exec::Step::Kind::kLaunch, count_of(result.plan.launches)});
    result.plan.launches.push_back(assemble(stage_graph, group, settings, arrays));
    loop::verify(result.plan.launches.back().kernel);
  }
  while (next != host_steps.end()) add_host_step(**next++, arrays, result);
  const auto array_of = [&](const graph::Port& port) { return arrays.of_value(port.value); };
  result.plan.inputs = map_to_vector(graph.inputs, array_of);
  result.plan.outputs = map_to_vector(graph.outputs, array_of);
  result.plan.arrays = arrays.all();
  return result;
}

}  // namespace frit::fusion
