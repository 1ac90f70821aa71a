#include "fusion/demand/tokens.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "fusion/demand/tables.h"
#include "loop/contraction.h"

namespace frit::fusion {

std::vector<ValueId> exposed_values(const StageGraph& stage_graph) {
  std::vector<ValueId> exposed =
      map_to_vector(stage_graph.graph.outputs, std::mem_fn(&graph::Port::value));
  for (const graph::Node& node : stage_graph.graph.nodes) {
    if (node.action) exposed.insert(exposed.end(), node.inputs.begin(), node.inputs.end());
  }
  for (const Definition& definition : stage_graph.definitions) {
    if (definition.stage.is_update()) exposed.push_back(definition.result());
  }
  return exposed;
}

AxisKinds::AxisKinds(const StageGraph& stage_graph) {
  const graph::Graph& graph = stage_graph.graph;
  for (const graph::Value& value : graph.values) {
    first_axes_.push_back(count_of(parents_));
    parents_.resize(parents_.size() + value.rank());
  }
  std::iota(parents_.begin(), parents_.end(), 0);
  for (const Definition& definition : stage_graph.definitions) {
    std::map<Symbol, int> kinds;
    for_each_instruction(definition.stage, [&](const Instruction& access) {
      if (!access.is_access() || graph[access.ref].is_known()) return;
      for (int axis = 0; axis < graph[access.ref].rank(); ++axis) {
        const std::optional<Symbol> symbol = access.index[axis].symbol();
        const loop::Axis* loop = symbol ? find_loop(definition.stage, *symbol) : nullptr;
        if (loop == nullptr || loop->extent != graph[access.ref].type.shape[axis]) continue;
        const int own = of(access.ref, axis);
        parents_[own] = root(kinds.emplace(*symbol, own).first->second);
      }
    });
  }
}

int AxisKinds::root(int axis) const {
  while (parents_[axis] != axis) axis = parents_[axis] = parents_[parents_[axis]];
  return axis;
}

int AxisKinds::of_loop(const Stage& stage, Symbol index) const {
  const std::vector<Expr>& stored = stage.store().index;
  return of(stage.store().ref,
            static_cast<int>(std::ranges::find(stored, Expr(index)) - stored.begin()));
}

Tokens::Tokens(const StageGraph& stage_graph, const AxisKinds& kinds, const Attention& attention,
               const loop::Body& bias)
    : graph_(stage_graph.graph),
      kinds_(kinds),
      value_count_(count_of(graph_.values)),
      position_kind_(kinds.of_loop(attention.scores(), attention.key().index)),
      length_(attention.key().extent) {
  std::vector<ValueId> inputs = map_to_vector(graph_.inputs, std::mem_fn(&graph::Port::value));
  for (const graph::Node& node : graph_.nodes) {
    if (node.action) inputs.insert(inputs.end(), node.outputs.begin(), node.outputs.end());
  }
  for (const auto& [index, extent] : axes_used_by(bias, attention.rows())) {
    const int kind = kinds.of_loop(attention.scores(), index);
    const auto has_kind = [&](ValueId id) {
      for (int axis = 0; axis < graph_[id].rank(); ++axis) {
        if (kinds.of(id, axis) == kind) return true;
      }
      return false;
    };
    if (kind == position_kind_ || !right_depends_on(attention.scores(), index) ||
        (extent.constant() && std::ranges::none_of(inputs, has_kind))) {
      continue;
    }
    batch_kind_ = kind;
    batch_size_ = extent;
    break;
  }
}

std::optional<TokenAxes> Tokens::axes_of(ValueId id) const {
  if (id >= value_count_) return std::nullopt;
  std::vector<int> batches;
  std::vector<int> positions;
  for (int axis = 0; axis < graph_[id].rank(); ++axis) {
    if (kinds_.of(id, axis) == batch_kind_) batches.push_back(axis);
    if (kinds_.of(id, axis) == position_kind_) positions.push_back(axis);
  }
  if (positions.size() != 1 || batches.size() != (batch_kind_ ? 1U : 0U)) return std::nullopt;
  return TokenAxes{batch_kind_ ? std::optional(batches[0]) : std::nullopt, positions[0]};
}

std::optional<Tokens::Loops> Tokens::loops_of(const Attention& attention) const {
  const Stage& scores = attention.scores();
  if (kinds_.of_loop(scores, attention.key().index) != position_kind_) return std::nullopt;
  std::vector<Symbol> batches;
  std::vector<Symbol> queries;
  for (const loop::Axis& row : attention.rows()) {
    const int kind = kinds_.of_loop(scores, row.index);
    if (kind == batch_kind_) batches.push_back(row.index);
    if (kind == position_kind_) queries.push_back(row.index);
  }
  if (queries.size() > 1 || batches.size() != (batch_kind_ ? 1U : 0U)) return std::nullopt;
  return Loops{.batch = batch_kind_ ? Expr(batches[0]) : Expr(0),
               .query = queries.empty() ? std::nullopt : std::optional(queries[0]),
               .key = attention.key().index};
}

}  // namespace frit::fusion
