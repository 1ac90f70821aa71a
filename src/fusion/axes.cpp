#include "fusion/axes.h"

#include <algorithm>
#include <span>

#include "base/ranges.h"

namespace frit::fusion {
namespace {

void merge_loops(std::span<Stage> stages, std::vector<loop::Axis>& axes, sym::Facts& facts) {
  for (int i = count_of(axes) - 1; i > 0; --i) {
    const loop::Axis outer = axes[i - 1];
    const loop::Axis inner = axes[i];
    bool all_collapse = true;
    for (const Stage& stage : stages) {
      for_each_expr(stage,
                    [&](const Expr& expr) { all_collapse &= collapses(expr, outer, inner); });
    }
    if (!all_collapse) continue;
    const Expr extent = outer.extent * inner.extent;
    const Symbol merged = facts.new_index(extent);
    axes.erase(axes.begin() + i);
    axes[i - 1] = {merged, extent};
    for (Stage& stage : stages) rename(stage, {{outer.index, 0}, {inner.index, merged}});
  }
}

}  // namespace

void rename(Stage& stage, const sym::Substitution& symbols) {
  for_each_expr(stage, [&](Expr& expr) { expr = sym::substitute(expr, symbols); });
  for (std::vector<loop::Axis>* axes : {&stage.axes, &stage.reduced}) {
    for (loop::Axis& axis : *axes) axis.index = *sym::substitute(axis.index, symbols).symbol();
  }
}

bool is_of_sizes(const Expr& expr) {
  return std::ranges::all_of(expr.symbols(),
                             [](Symbol symbol) { return symbol.kind == Symbol::Kind::kSize; });
}

const loop::Axis* find_loop(const Stage& stage, Symbol index) {
  for (const std::vector<loop::Axis>* axes : {&stage.axes, &stage.reduced}) {
    const auto found = std::ranges::find(*axes, index, &loop::Axis::index);
    if (found != axes->end()) return &*found;
  }
  return nullptr;
}

std::pair<loop::Axis, loop::Axis> split_loop(Stage& stage, Symbol index, const Expr& outer,
                                             const Expr& inner, sym::Facts& facts) {
  const loop::Axis first{facts.new_index(outer), outer};
  const loop::Axis second{facts.new_index(inner), inner};
  const auto whole = std::ranges::find(stage.axes, index, &loop::Axis::index);
  stage.axes.insert(stage.axes.erase(whole), {first, second});
  const Expr merged = (Expr(first.index) * inner) + second.index;
  for_each_expr(
      stage, [&](Expr& expr) { expr = facts.simplify(sym::substitute(expr, {{index, merged}})); });
  return {first, second};
}

void split_shape(graph::Value& value, int axis, const Expr& outer, const Expr& inner) {
  value.type.shape[axis] = inner;
  value.type.shape.insert(value.type.shape.begin() + axis, outer);
  if (value.layout.empty()) return;
  for (int& other : value.layout) other += other > axis ? 1 : 0;
  value.layout.insert(std::ranges::find(value.layout, axis) + 1, axis + 1);
}

void split_index(Instruction& access, int axis, const Expr& inner, const sym::Facts& facts) {
  const Expr index = access.index[axis];
  access.index[axis] = facts.simplify(sym::mod(index, inner));
  access.index.insert(access.index.begin() + axis, facts.simplify(sym::floor_div(index, inner)));
}

bool is_stepped(const Stage& stage, const Expr& index) {
  const auto moves = [&](const loop::Axis& axis) { return index.depends_on(axis.index); };
  return stage.is_contraction() &&
         (moves(stage.axes.back()) || std::ranges::any_of(stage.reduced, moves));
}

bool collapses(const Expr& expr, const loop::Axis& outer, const loop::Axis& inner) {
  const std::optional<sym::Linear> along_outer = sym::linear_in(expr, outer.index);
  const std::optional<sym::Linear> along_inner = sym::linear_in(expr, inner.index);
  return along_outer && along_inner && along_outer->stride == along_inner->stride * inner.extent &&
         !along_inner->stride.depends_on(outer.index);
}

Expr at_position(Expr expr, const std::vector<loop::Axis>& axes, const Expr& position) {
  if (axes.empty()) return expr;
  // The innermost index stands for more and more of the axes.
  loop::Axis merged = axes.back();
  for (int i = count_of(axes) - 2; i >= 0; --i) {
    sym::Substitution split{{axes[i].index, 0}};
    if (!collapses(expr, axes[i], merged)) {
      split = {{axes[i].index, sym::floor_div(merged.index, merged.extent)},
               {merged.index, sym::mod(merged.index, merged.extent)}};
    }
    expr = sym::substitute(expr, split);
    merged.extent = merged.extent * axes[i].extent;
  }
  return sym::substitute(expr, {{merged.index, position}});
}

void merge_inner_loops(Stage& stage, sym::Facts& facts) {
  merge_loops({&stage, 1}, stage.reduced, facts);
  if (!stage.is_contraction()) merge_loops({&stage, 1}, stage.axes, facts);
}

void merge_outer_loops(loop::Kernel& kernel, sym::Facts& facts) {
  merge_loops(kernel.stages, kernel.outer, facts);
}

}  // namespace frit::fusion
