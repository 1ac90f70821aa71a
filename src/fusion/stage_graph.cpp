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
namespace {

// The results of the definitions and of the host steps, with each value after its operands.
std::vector<ValueId> values_in_order(const StageGraph& stage_graph,
                                     const std::vector<std::vector<ValueId>>& operands) {
  std::vector<ValueId> order;
  std::vector<bool> is_seen(operands.size());
  std::vector<std::pair<ValueId, size_t>> path;  // each value, and how many operands are done
  const auto visit = [&](ValueId id) {
    if (!is_seen[id]) path.emplace_back(id, 0);
    is_seen[id] = true;
  };
  std::vector<ValueId> results =
      map_to_vector(stage_graph.definitions, std::mem_fn(&Definition::result));
  for (const graph::Node& node : stage_graph.graph.nodes) {
    if (node.action) results.insert(results.end(), node.outputs.begin(), node.outputs.end());
  }
  for (const ValueId result : results) {
    for (visit(result); !path.empty();) {
      auto& [id, done] = path.back();
      if (done < operands[id].size()) {
        visit(operands[id][done++]);
      } else {
        order.push_back(id);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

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
  for (const Lookup& lookup : limits.lookups) found.push_back(&lookup.load);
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

ValueId StageGraph::home(ValueId value) const {
  while (parts.contains(value)) value = parts.at(value).whole;
  return value;
}

Expr StageGraph::offset(const Instruction& access) const {
  ValueId value = access.ref;
  std::vector<Expr> index = access.index;
  for (; parts.contains(value); value = parts.at(value).whole) {
    std::ranges::transform(index, parts.at(value).starts, index.begin(), std::plus());
  }
  return facts.simplify(graph::element_offset(graph[value], index));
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

std::vector<std::vector<ValueId>> StageGraph::operands() const {
  std::vector<std::vector<ValueId>> all(graph.values.size());
  for (const graph::Node& node : graph.nodes) {
    if (!node.action) continue;
    // One result stands for the others, or a step with many of both would take quadratic memory.
    for (const ValueId output : node.outputs) all[output] = {node.outputs[0]};
    all[node.outputs[0]] = node.inputs;
  }
  for (const Definition& definition : definitions) {
    for (const Instruction* load : definition.loads())
      all[definition.result()].push_back(load->ref);
  }
  return all;
}

// The nodes give the phases. But a definition may have come to need a table of a later phase, and
// then so does all that follows the definition.
std::vector<int> StageGraph::phases() const {
  std::vector<int> result(graph.values.size());
  std::vector<int> host_steps(result.size());  // 1 for the first result of each
  for (const graph::Node& node : graph.nodes) {
    int phase = 0;
    for (const ValueId input : node.inputs) phase = std::max(phase, result[input]);
    for (const ValueId output : node.outputs) result[output] = phase + (node.action ? 1 : 0);
    if (node.action) host_steps[node.outputs[0]] = 1;
  }
  const std::vector<std::vector<ValueId>> read = operands();
  for (const ValueId id : values_in_order(*this, read)) {
    for (const ValueId operand : read[id]) {
      result[id] = std::max(result[id], result[operand] + host_steps[id]);
    }
  }
  return result;
}

void StageGraph::restore_order() {
  std::vector<int> ranks(graph.values.size());
  int next = 0;
  for (const ValueId id : values_in_order(*this, operands())) ranks[id] = next++;
  std::ranges::stable_sort(definitions, {},
                           [&](const Definition& each) { return ranks[each.result()]; });
}

std::vector<int> StageGraph::load_counts() const {
  std::vector<int> counts(graph.values.size());
  for (const ValueId value : stored_values()) ++counts[value];
  for (const Definition& definition : definitions) {
    for (const Instruction* load : definition.loads()) ++counts[load->ref];
  }
  return counts;
}

Definition copy_between(const StageGraph& stage_graph, ValueId from, ValueId to,
                        const Definition& cause) {
  const graph::Value& target = stage_graph.graph[to];
  Definition copy{.nodes = {cause.main_node}, .main_node = cause.main_node};
  std::vector<Expr> index(target.rank());
  for (const int axis : target.axis_order()) {
    const Expr extent = stage_graph.facts.simplify(target.type.shape[axis]);
    if (extent == 1) continue;
    copy.stage.axes.push_back({stage_graph.facts.new_index(extent), extent});
    index[axis] = copy.stage.axes.back().index;
  }
  loop::Builder builder(stage_graph.facts);
  builder.store(to, target.type.dtype, index,
                builder.load(from, stage_graph.graph[from].type.dtype, index));
  copy.stage.body = builder.body();
  return copy;
}

StageGraph lower_graph(const graph::Graph& graph, sym::Facts& facts) {
  StageGraph stage_graph{.graph = graph, .facts = facts};
  for (int i = 0; i < count_of(graph.nodes); ++i) {
    const graph::Node& node = graph.nodes[i];
    if (node.action) continue;
    Definition definition{.stage = graph::lower(graph, node, facts, stage_graph.faults),
                          .nodes = {i},
                          .main_node = i};
    if (node.op->has(graph::Trait::kView)) definition.role = Definition::Role::kView;
    if (node.op->has(graph::Trait::kTabulated)) definition.role = Definition::Role::kTable;
    if (definition.stage.is_update()) {
      stage_graph.definitions.push_back(
          {.stage = graph::lower_start(graph, node, facts), .nodes = {i}, .main_node = i});
    }
    stage_graph.definitions.push_back(std::move(definition));
  }
  return stage_graph;
}

}  // namespace frit::fusion
