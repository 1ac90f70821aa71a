#include "fusion/split_batches.h"

#include <algorithm>

#include "base/ranges.h"
#include "fusion/axes.h"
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
      spread_from(*stage, next);
    }
  }

 private:
  void spread_from(Stage& stage, Symbol index) {
    const auto whole = std::ranges::find(stage.axes, index, &loop::Axis::index);
    if (whole == stage.axes.end() || whole->extent != extent_ || stage.is_update()) return;
    const auto [outer, inner] = split_loop(stage, index, outer_, inner_, stage_graph_.facts);
    const Expr merged = (Expr(outer.index) * inner_) + inner.index;
    const Expr inside = inner.index;
    for_each_instruction(stage, [&](const Instruction& access) {
      for (int axis = 0; access.is_access() && axis < count_of(access.index); ++axis) {
        if (access.index[axis] == merged && may_split(access.ref, axis)) {
          split_value(access.ref, axis);
        }
        if (access.index[axis] == inside) follow_parted(access.ref, axis);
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
      split_index(access, axis, inner_, stage_graph_.facts);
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
