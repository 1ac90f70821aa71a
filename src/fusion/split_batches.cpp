#include "fusion/split_batches.h"

#include <algorithm>

#include "base/ranges.h"
#include "loop/contraction.h"
#include "sym/substitute.h"

namespace frit::fusion {
namespace {

// The k of some `index % k` or `index // k` in the stage, if k divides the axis evenly.
std::optional<int64_t> inner_extent(const Stage& stage, const loop::Axis& axis) {
  std::optional<int64_t> found;
  for_each_expr(stage, [&](const Expr& expr) {
    for (const sym::Term& term : expr.terms()) {
      const sym::Atom& atom = term.factors.front();
      const bool divides =
          atom->kind == sym::AtomKind::kMod || atom->kind == sym::AtomKind::kFloorDiv;
      if (!divides || atom->left != Expr(axis.index)) continue;
      const int64_t divisor = atom->right.constant().value_or(0);
      if (divisor > 1 && sym::mod(axis.extent, divisor) == 0) found = divisor;
    }
  });
  return found;
}

// A contraction's columns and depth have to stay plain strides.
bool is_stepped(const Stage& stage, const Expr& index) {
  const auto moves = [&](const loop::Axis& axis) { return index.depends_on(axis.index); };
  return stage.is_contraction() &&
         (moves(stage.axes.back()) || std::ranges::any_of(stage.reduced, moves));
}

void split_shape(graph::Value& value, int axis, const Expr& outer, int64_t inner) {
  value.type.shape[axis] = inner;
  value.type.shape.insert(value.type.shape.begin() + axis, outer);
  if (value.layout.empty()) return;
  for (int& other : value.layout) other += other > axis ? 1 : 0;
  value.layout.insert(std::ranges::find(value.layout, axis) + 1, axis + 1);
}

// Spreads one split from stage to value and from value to stage. Each step is right by itself, so
// the spreading may stop anywhere.
class Splitter {
 public:
  Splitter(StageGraph& stage_graph, graph::Graph& graph, Expr extent, int64_t inner)
      : stage_graph_(stage_graph),
        graph_(graph),
        stored_(stage_graph.stored_values()),
        producers_(stage_graph.producers()),
        extent_(std::move(extent)),
        outer_(sym::floor_div(extent_, inner)),
        inner_(inner) {}

  void run(Stage& first, Symbol index) {
    pending_.emplace_back(&first, index);
    while (!pending_.empty()) {
      const auto [stage, next] = pending_.back();
      pending_.pop_back();
      split_loop(*stage, next);
    }
  }

 private:
  void split_loop(Stage& stage, Symbol index) {
    const auto whole = std::ranges::find(stage.axes, index, &loop::Axis::index);
    if (whole == stage.axes.end() || whole->extent != extent_ || stage.is_update()) return;
    const loop::Axis outer{stage_graph_.facts.new_index(outer_), outer_};
    const loop::Axis inner{stage_graph_.facts.new_index(inner_), inner_};
    stage.axes.insert(stage.axes.erase(whole), {outer, inner});
    const Expr merged = (Expr(outer.index) * inner_) + inner.index;
    for_each_expr(stage, [&](Expr& expr) {
      expr = stage_graph_.facts.simplify(sym::substitute(expr, {{index, merged}}));
    });
    for_each_instruction(stage, [&](const Instruction& access) {
      for (int axis = 0; access.is_access() && axis < count_of(access.index); ++axis) {
        if (access.index[axis] == merged && may_split(access.ref, axis)) {
          split_value(access.ref, axis);
        }
        if (access.index[axis] == Expr(inner.index)) follow_parted(access.ref, axis);
      }
    });
  }

  template <typename Visit>
  void for_each_access(ValueId id, const Visit& visit) {
    for (Definition& definition : stage_graph_.definitions) {
      for_each_instruction(definition.stage, [&](Instruction& instruction) {
        if (instruction.is_access() && instruction.ref == id) visit(definition.stage, instruction);
      });
    }
  }

  bool may_split(ValueId id, int axis) {
    if (producers_[id] == loop::kNone || contains(stored_, id)) return false;
    bool is_free = graph_[id].type.shape[axis] == extent_;
    for_each_access(id, [&](const Stage& stage, const Instruction& access) {
      is_free = is_free && !is_stepped(stage, access.index[axis]);
    });
    return is_free;
  }

  // The value has both axes already. Other stages may reach the inner axis as `index % inner_`.
  void follow_parted(ValueId id, int axis) {
    for_each_access(id, [&](Stage& stage, const Instruction& access) {
      for (const loop::Axis& loop : stage.axes) {
        if (access.index[axis] == sym::mod(loop.index, inner_) && !is_stepped(stage, loop.index)) {
          pending_.emplace_back(&stage, loop.index);
        }
      }
    });
  }

  void split_value(ValueId id, int axis) {
    split_shape(graph_[id], axis, outer_, inner_);
    for_each_access(id, [&](Stage& stage, Instruction& access) {
      const Expr index = access.index[axis];
      access.index[axis] = stage_graph_.facts.simplify(sym::mod(index, inner_));
      access.index.insert(access.index.begin() + axis,
                          stage_graph_.facts.simplify(sym::floor_div(index, inner_)));
      if (const std::optional<Symbol> loop = index.symbol()) pending_.emplace_back(&stage, *loop);
    });
  }

  StageGraph& stage_graph_;
  graph::Graph& graph_;
  std::vector<ValueId> stored_;
  std::vector<int> producers_;
  Expr extent_;
  Expr outer_;
  int64_t inner_;
  std::vector<std::pair<Stage*, Symbol>> pending_;
};

}  // namespace

void split_batches(StageGraph& stage_graph, graph::Graph& graph) {
  for (Definition& definition : stage_graph.definitions) {
    Stage& stage = definition.stage;
    if (!stage.is_contraction() || stage_graph.has_weights(stage)) continue;
    for (int i = 0; i + 1 < count_of(stage.axes); ++i) {
      const loop::Axis axis = stage.axes[i];
      const std::optional<int64_t> inner = inner_extent(stage, axis);
      if (inner && axis.extent != *inner && right_depends_on(stage, axis.index)) {
        Splitter(stage_graph, graph, axis.extent, *inner).run(stage, axis.index);
      }
    }
  }
}

}  // namespace frit::fusion
