#include "fusion/stage_graph.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "base/ranges.h"
#include "graph/lowering.h"
#include "graph/op_def.h"
#include "loop/contraction.h"
#include "sym/substitute.h"

namespace frit::fusion {

int64_t index_cost(const std::vector<Expr>& index) {
  int64_t most = 1;
  for (const Expr& expr : index) most = std::max(most, expr.weight());
  return most;
}

int64_t Definition::greatest_index_cost() const {
  int64_t most = 1;
  for_each_instruction(stage, [&](const Instruction& instruction) {
    most = std::max(most, index_cost(instruction.index));
  });
  return most;
}

std::vector<const Instruction*> Definition::loads() const {
  std::vector<const Instruction*> found;
  for_each_instruction(stage, [&](const Instruction& instruction) {
    if (instruction.op == Op::kLoad) found.push_back(&instruction);
  });
  return found;
}

bool Definition::is_plain_map() const {
  return stage.kind == Stage::Kind::kMap && stage.store().operands[1] == loop::kNone &&
         std::ranges::all_of(stage.store().index,
                             [](const Expr& index) { return index == 0 || index.symbol(); });
}

Expr Definition::iterations() const {
  return sym::product(extents(stage.axes)) * sym::product(extents(stage.reduced));
}

void Definition::absorb_nodes(const Definition& other) {
  std::vector<int> both;
  std::ranges::set_union(nodes, other.nodes, std::back_inserter(both));
  nodes = std::move(both);
}

Expr StageGraph::offset(const Instruction& access) const {
  return facts.simplify(graph::element_offset(graph[access.ref], access.index));
}

bool StageGraph::is_contiguous(const Instruction& access, Symbol index) const {
  const std::optional<sym::Linear> linear = sym::linear_in(offset(access), index);
  return linear && linear->stride == 1;
}

bool StageGraph::has_weights(const Stage& contraction) const {
  return std::ranges::any_of(right_loads(contraction), [&](int id) {
    return graph[contraction.inner[id].ref].constant != nullptr;
  });
}

std::vector<int> StageGraph::producers() const {
  std::vector<int> positions(graph.values.size(), loop::kNone);
  for (int i = 0; i < count_of(definitions); ++i) positions[definitions[i].result()] = i;
  return positions;
}

std::vector<ValueId> StageGraph::stored_values() const {
  std::vector<ValueId> stored = map_to_vector(graph.outputs, std::mem_fn(&graph::Port::value));
  for (const graph::Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (graph[input].is_stored) stored.push_back(input);
    }
  }
  for (const Definition& definition : definitions) {
    if (definition.stage.is_update()) stored.push_back(definition.result());
  }
  return stored;
}

std::vector<int> StageGraph::phases() const {
  std::vector<int> result(graph.values.size());
  for (const graph::Node& node : graph.nodes) {
    int phase = 0;
    for (const ValueId input : node.inputs) phase = std::max(phase, result[input]);
    for (const ValueId output : node.outputs) result[output] = phase + (node.action ? 1 : 0);
  }
  return result;
}

std::vector<int> StageGraph::load_counts() const {
  std::vector<int> counts(graph.values.size());
  for (const ValueId value : stored_values()) ++counts[value];
  for (const Definition& definition : definitions) {
    for (const Instruction* load : definition.loads()) ++counts[load->ref];
  }
  return counts;
}

StageGraph lower_graph(const graph::Graph& graph, sym::Facts& facts) {
  StageGraph stage_graph{.graph = graph, .facts = facts};
  for (int i = 0; i < count_of(graph.nodes); ++i) {
    const graph::Node& node = graph.nodes[i];
    if (node.action) continue;
    Definition definition{.stage = graph::lower(graph, node, facts, stage_graph.faults),
                          .is_view = node.op->has(graph::Trait::kView),
                          .nodes = {i},
                          .main_node = i};
    if (definition.stage.is_update()) {
      stage_graph.definitions.push_back(
          {.stage = graph::lower_start(graph, node, facts), .nodes = {i}, .main_node = i});
    }
    stage_graph.definitions.push_back(std::move(definition));
  }
  return stage_graph;
}

}  // namespace frit::fusion
