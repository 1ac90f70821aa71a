#include "fusion/demand/tables.h"

#include <algorithm>
#include <iterator>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "loop/printer.h"

namespace frit::fusion {

loop::Value Table::at(loop::Builder& builder, const sym::Substitution& indices) const {
  return builder.load(element.ref, element.dtype, map_to_vector(element.index, [&](const Expr& i) {
                        return sym::substitute(i, indices);
                      }));
}

Table Tables::map(const Axes& axes, const Element& element) {
  loop::Builder body(stage_graph_.facts);
  const loop::Value value = element(body);
  return add({.axes = axes_used_by(body.body(), axes)}, body, value);
}

Table Tables::reduce(const Axes& axes, const Axes& reduced, const Terms& terms,
                     const Finish& finish) {
  loop::Builder inner(stage_graph_.facts);
  loop::Builder body(stage_graph_.facts);
  Stage stage{.kind = Stage::Kind::kReduce};
  std::vector<loop::Value> totals;
  for (const auto& [combine, value] : terms(inner)) {
    totals.push_back(body.accumulator(count_of(totals), value.type()));
    stage.accumulators.push_back({combine, value.id});
  }
  stage.inner = inner.body();
  stage.axes = axes_used_by(stage.inner, axes);
  stage.reduced = axes_used_by(stage.inner, reduced);
  return add(std::move(stage), body, finish(totals));
}

Table Tables::add(Stage stage, loop::Builder& body, loop::Value element) {
  const auto index = map_to_vector(stage.axes, [](const loop::Axis& a) { return Expr(a.index); });
  body.store(loop::kNone, element.type(), index, element);
  stage.body = body.body();
  const auto [known, is_new] = known_.try_emplace(canonical_text(stage));
  if (is_new) {
    known->second = stage.body.back().ref = declare({element.type(), extents(stage.axes)});
    define(std::move(stage));
  }
  return {{.op = Op::kLoad, .dtype = element.type(), .ref = known->second, .index = index}};
}

ValueId Tables::declare(const graph::Type& type, const std::vector<int>& layout) {
  return graph_.add({.type = type, .layout = layout});
}

void Tables::define(Stage stage, Limits limits) {
  added_.push_back({.stage = std::move(stage),
                    .nodes = {node_},
                    .main_node = node_,
                    .limits = std::move(limits)});
}

void Tables::fill(
    ValueId value,
    const std::function<loop::Value(loop::Builder&, const std::vector<Expr>&)>& element) {
  define(map_over(value, graph_[value], stage_graph_.facts, element));
}

void Tables::finish() {
  if (added_.empty()) return;
  std::ranges::move(std::exchange(added_, {}), std::back_inserter(stage_graph_.definitions));
  stage_graph_.restore_order();
}

Expr add_loop(std::vector<loop::Axis>& axes, const Expr& extent, sym::Facts& facts) {
  const Expr simple = facts.simplify(extent);
  if (simple == 1) return 0;
  axes.push_back({facts.new_index(simple), simple});
  return axes.back().index;
}

std::vector<loop::Axis> axes_used_by(const loop::Body& body, std::vector<loop::Axis> axes) {
  std::erase_if(axes, [&](const loop::Axis& axis) {
    return std::ranges::none_of(body,
                                [&](const Instruction& i) { return i.depends_on(axis.index); });
  });
  return axes;
}

std::string canonical_text(Stage stage) {
  sym::Substitution numbers;
  const auto number = [&](Symbol symbol) {
    numbers.emplace(symbol, Symbol{Symbol::Kind::kIndex, count_of(numbers)});
  };
  for (const loop::Axis& axis : stage.axes) number(axis.index);
  for (const loop::Axis& axis : stage.reduced) number(axis.index);
  for_each_instruction(stage, [&](const Instruction& instruction) {
    if (instruction.op == Op::kBind) number(*instruction.index[0].symbol());
  });
  rename(stage, numbers);
  return loop::to_string({.stages = {std::move(stage)}});
}

Stage map_over(
    ValueId id, const graph::Value& value, sym::Facts& facts,
    const std::function<loop::Value(loop::Builder&, const std::vector<Expr>&)>& element) {
  Stage stage;
  std::vector<Expr> index(value.rank());
  for (const int axis : value.axis_order()) {
    index[axis] = add_loop(stage.axes, value.type.shape[axis], facts);
  }
  const DType dtype = value.type.dtype;  // `element` may add values, and so move this one
  loop::Builder body(facts);
  body.store(id, dtype, index, element(body, index));
  stage.body = body.body();
  return stage;
}

}  // namespace frit::fusion
