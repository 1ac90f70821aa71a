#include "fusion/fuse.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/ranges.h"
#include "fusion/cost.h"
#include "fusion/demand/demand.h"
#include "fusion/looked_up_operands.h"
#include "fusion/own_buffers.h"
#include "fusion/packed_tables.h"
#include "fusion/scheduler.h"
#include "fusion/split_batches.h"
#include "fusion/step_order.h"
#include "fusion/sweeps.h"
#include "fusion/widen.h"
#include "graph/op_def.h"
#include "loop/verifier.h"

namespace frit::fusion {
namespace {

// What becomes one step: a group, or else a node that has an action.
struct Work {
  Group* group = nullptr;
  const graph::Node* node = nullptr;
  int phase = 0;
};

// Lists the work phase by phase, with the host steps that lead to a phase before that phase's
// kernels.
std::vector<Work> list_work(const StageGraph& stage_graph, std::vector<Group>& groups) {
  const std::vector<int> phases = stage_graph.phases();
  std::vector<Work> all;
  for (const graph::Node& node : stage_graph.graph.nodes) {
    if (node.action) all.push_back({.node = &node, .phase = phases[node.outputs[0]]});
  }
  for (Group& group : groups) all.push_back({.group = &group, .phase = group.phase});
  std::ranges::stable_sort(all, {}, &Work::phase);
  return all;
}

UnorderedStep as_unordered(const Work& work, const StageGraph& stage_graph) {
  if (work.node != nullptr) {
    // A user's operator may decompose into a random one.
    const bool is_random = any_operator_has({work.node, 1}, graph::Trait::kRandom) ||
                           any_operator_has({work.node, 1}, graph::Trait::kFromUser);
    return {.reads = work.node->inputs,
            .writes = work.node->outputs,
            .action = &*work.node->action,
            .is_random = is_random};
  }
  UnorderedStep step{.position = work.group->position};
  for (const int member : work.group->members) {
    const Definition& definition = stage_graph.definitions[member];
    for (const Instruction* load : definition.loads()) {
      const bool is_own = load->ref == definition.result() || contains(step.writes, load->ref) ||
                          contains(work.group->internal, load->ref);
      if (!is_own) append_unique(step.reads, load->ref);
    }
    if (!contains(work.group->internal, definition.result())) {
      step.writes.push_back(definition.result());
    }
  }
  return step;
}

exec::Launch launch_of(const UnnumberedKernel& kernel, const Group& group,
                       const StageGraph& stage_graph, const OperatorTitles& titles) {
  exec::Launch launch = canonicalize(kernel, stage_graph);
  loop::verify(launch.kernel);
  launch.cost = estimate_cost(stage_graph, group);
  std::set<int> nodes;
  for (const int member : group.members) {
    const Definition& definition = stage_graph.definitions[member];
    nodes.insert(definition.nodes.begin(), definition.nodes.end());
  }
  for (const int node : nodes) append_unique(launch.sources, stage_graph.graph.nodes[node].origin);
  launch.title = step_title(titles, stage_graph.graph, nodes);
  const Definition& first = stage_graph.definitions[group.members[0]];
  if (group.members.size() == 1 && first.role == Definition::Role::kTransposing) {
    launch.title = "transposing for " + launch.title;
  }
  return launch;
}

void add_host_step(const graph::Node& node, std::string title, ArrayTable& arrays, Result& result) {
  const auto arrays_of = [&](std::span<const ValueId> ids) {
    return map_to_vector(ids, [&](ValueId id) { return arrays.of_value(id); });
  };
  result.plan.steps.push_back({exec::Step::Kind::kHost, count_of(result.plan.host_steps)});
  exec::HostStep& step =
      result.plan.host_steps.emplace_back(exec::HostStep{.action = *node.action,
                                                         .operands = arrays_of(node.operands()),
                                                         .results = arrays_of(node.outputs),
                                                         .source = node.origin,
                                                         .title = std::move(title)});
  const bool is_cut = std::holds_alternative<exec::Continue>(step.action);
  for (int i = 0; i < count_of(node.bodies); ++i) {
    const graph::Body& body = node.bodies[i];
    step.bodies.push_back({count_of(result.subgraphs), arrays_of(node.captures(i)), body.sizes});
    const bool is_one_of_many = node.op->bodies().back().is_repeated;
    result.subgraphs.push_back(
        {body.graph, fmt::format("{}{} {} node {}", node.op->body_name(i),
                                 is_one_of_many ? fmt::format(" {}", i) : "",
                                 is_cut ? "of the graph from" : "of", node.origin)});
  }
}

// The attentions that have limits but are not one kernel, by their scores.
std::vector<ValueId> find_unfused(const Savings& savings, const StageGraph& stage_graph,
                                  const Grouping& grouping) {
  std::vector<const Group*> homes(stage_graph.graph.values.size());
  for (const Group& group : grouping.groups) {
    for (const int member : group.members) homes[stage_graph.definitions[member].result()] = &group;
  }
  std::vector<ValueId> unfused;
  for (const std::vector<ValueId>& results : savings.limited_attentions) {
    const auto is_apart = [&](ValueId id) { return homes[id] != homes[results[0]]; };
    if (std::ranges::any_of(results, is_apart)) unfused.push_back(results[0]);
  }
  return unfused;
}

// The work in the order in which it runs, without the Concats that have nothing to do.
std::vector<Work> order_work(const StageGraph& stage_graph, std::vector<Group>& groups) {
  const std::vector<Work> all = list_work(stage_graph, groups);
  const auto unordered =
      map_to_vector(all, [&](const Work& work) { return as_unordered(work, stage_graph); });
  std::vector<Work> ordered =
      map_to_vector(order_steps(unordered, stage_graph.graph), [&](int id) { return all[id]; });
  std::erase_if(ordered, [&](const Work& work) {
    return work.group != nullptr &&
           stage_graph.definitions[work.group->members[0]].role == Definition::Role::kAssembled;
  });
  return ordered;
}

Result plan_steps(const StageGraph& stage_graph, Grouping grouping, const Settings& settings) {
  const graph::Graph& graph = stage_graph.graph;
  const std::vector<Work> ordered = order_work(stage_graph, grouping.groups);
  ArrayTable arrays(graph);
  Result result{.refusals = std::move(grouping.refusals)};
  if (const auto memory = settings.scheduler.memory_model();
      memory && settings.fuse && settings.sweeps) {
    result.plan.sweeps =
        find_sweeps(stage_graph, map_to_vector(ordered, std::mem_fn(&Work::group)), *memory);
  }
  std::vector<const Group*> launched;
  std::vector<UnnumberedKernel> kernels;
  for (const auto& [group, node, phase] : ordered) {
    if (group == nullptr) {
      const std::set nodes{static_cast<int>(node - graph.nodes.data())};
      add_host_step(*node, step_title(settings.titles, graph, nodes), arrays, result);
      continue;
    }
    result.plan.steps.push_back({exec::Step::Kind::kLaunch, count_of(kernels)});
    launched.push_back(group);
    kernels.push_back(settings.scheduler.schedule(stage_graph, *group, settings.threads, arrays));
  }
  gather_from_packed_tables(kernels, stage_graph, arrays);
  for (int i = 0; i < count_of(kernels); ++i) {
    result.plan.launches.push_back(
        launch_of(std::exchange(kernels[i], {}), *launched[i], stage_graph, settings.titles));
  }
  for (exec::Sweep& sweep : result.plan.sweeps) {
    for (exec::Sweep::Passing& passing : sweep.passing)
      passing.array = arrays.of_value(passing.array);
    int launch = result.plan.steps[sweep.first_step].position;
    for (exec::Sweep::Member& member : sweep.members) {
      take_sizes(sweep, member, result.plan.launches[launch++], settings.threads);
    }
  }

  const auto array_of = [&](const graph::Port& port) { return arrays.of_value(port.value); };
  result.plan.inputs = map_to_vector(graph.inputs, array_of);
  result.plan.outputs = map_to_vector(graph.outputs, array_of);
  result.plan.arrays = arrays.all();
  give_own_buffers(result.plan);
  return result;
}

}  // namespace

// Only grouping shows whether an attention becomes one kernel. If one with limits does not, fusion
// starts again and gives it none.
Result fuse(const graph::Graph& graph, sym::Facts& facts, const Settings& settings) {
  for (std::set<ValueId> unfused;;) {
    graph::Graph retyped = graph;  // some rules change the types of values that only kernels see
    StageGraph stage_graph = lower_graph(retyped, facts);
    Savings savings;
    const std::optional<MemoryModel> memory = settings.scheduler.memory_model();
    if (settings.fuse) {
      inline_maps(stage_graph, memory);
      append_epilogues(stage_graph);
      split_batches(stage_graph, retyped);
      savings = skip_needless_work(stage_graph, retyped, settings, unfused);
      read_words_in_place(stage_graph);
      if (settings.scheduler.takes_limits()) contract_looked_up_operands(stage_graph);
    }
    widen_intermediates(stage_graph, retyped, settings.scheduler);
    if (settings.fuse && memory) {
      split_divided_loops(stage_graph);
      add_transposes(stage_graph, retyped, *memory);
      write_concats_in_place(stage_graph, retyped);
    }
    Grouping grouping = form_groups(stage_graph, settings);
    const std::vector<ValueId> apart = find_unfused(savings, stage_graph, grouping);
    unfused.insert(apart.begin(), apart.end());
    if (!apart.empty()) continue;
    Result result = plan_steps(stage_graph, std::move(grouping), settings);
    result.skipped = std::move(savings.skipped);
    return result;
  }
}

}  // namespace frit::fusion
