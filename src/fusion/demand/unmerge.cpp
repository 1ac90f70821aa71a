// Splitting a loop shows a product in the indices of its accesses, and splitting a value shows a
// division in the indices of other loops. Each split is right by itself.
#include <algorithm>
#include <map>
#include <span>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "fusion/demand/tokens.h"

namespace frit::fusion {
namespace {

// Each round crosses one stage, and some stage of each layer has the axes apart already.
constexpr int kMaxRounds = 32;

struct Factors {
  int axis;
  Expr outer;
  Expr inner;
};

class Unmerger {
 public:
  Unmerger(StageGraph& stage_graph, graph::Graph& graph, const std::vector<Expr>& sizes)
      : stage_graph_(stage_graph),
        graph_(graph),
        facts_(stage_graph.facts),
        sizes_(sizes),
        may_split_(graph.values.size()) {
    for (const Definition& each : stage_graph.definitions) may_split_[each.result()] = true;
    for (const ValueId id : exposed_values(stage_graph)) may_split_[id] = false;
  }

  void run() {
    for (int round = 0; round < kMaxRounds; ++round) {
      bool has_changed = false;
      for (Definition& definition : stage_graph_.definitions) {
        has_changed |= split_a_loop(definition.stage);
      }
      has_changed |= split_values();
      if (!has_changed) return;
    }
  }

 private:
  std::optional<Expr> inner_extent(const Expr& expr, const loop::Axis& axis) const {
    for (const sym::Term& term : expr.terms()) {
      for (const sym::Atom& atom : term.factors) {
        const bool divides =
            atom->kind == sym::AtomKind::kFloorDiv || atom->kind == sym::AtomKind::kMod;
        if (!divides || atom->left != Expr(axis.index)) continue;
        const auto is_outer = [&](const Expr& size) { return size * atom->right == axis.extent; };
        if (std::ranges::any_of(sizes_, is_outer)) return atom->right;
      }
    }
    return std::nullopt;
  }

  bool split_a_loop(Stage& stage) {
    if (stage.is_update()) return false;
    for (int i = 0; i < count_of(stage.axes) - (stage.is_contraction() ? 1 : 0); ++i) {
      const loop::Axis axis = stage.axes[i];
      std::optional<Expr> inner;
      for_each_expr(stage, [&](const Expr& expr) {
        if (!inner) inner = inner_extent(expr, axis);
      });
      if (!inner) continue;
      split_loop(stage, axis.index, sym::floor_div(axis.extent, *inner), *inner, facts_);
      return true;
    }
    return false;
  }

  std::optional<Factors> factors_seen_by(const Stage& stage, const Instruction& access) const {
    const graph::Shape& shape = graph_[access.ref].type.shape;
    for (int axis = 0; axis < count_of(shape); ++axis) {
      for (const auto& [index, extent] : stage.axes) {
        const std::optional<sym::Linear> linear = sym::linear_in(access.index[axis], index);
        if (!linear || linear->stride == 0 || linear->stride == 1) continue;
        if (contains(sizes_, extent) && linear->stride * extent == shape[axis]) {
          return Factors{axis, extent, linear->stride};
        }
      }
    }
    return std::nullopt;
  }

  // Whether no division would come between a contraction's steps and its operand.
  bool stays_strided(const Stage& stage, Instruction load, const Factors& factors) const {
    split_index(load, factors.axis, factors.inner, facts_);
    return std::ranges::all_of(std::span(load.index).subspan(factors.axis, 2),
                               [&](const Expr& index) {
                                 return !is_stepped(stage, index) ||
                                        std::ranges::all_of(index.symbols(), [&](Symbol symbol) {
                                          return sym::linear_in(index, symbol).has_value();
                                        });
                               });
  }

  template <typename Visit>
  void for_each_access(const Visit& visit) {
    for (Definition& definition : stage_graph_.definitions) {
      for_each_instruction(definition.stage, [&](Instruction& access) {
        if (access.is_access() && may_split_[access.ref]) visit(definition.stage, access);
      });
    }
  }

  bool split_values() {
    std::map<ValueId, Factors> splits;
    for_each_access([&](const Stage& stage, const Instruction& access) {
      if (const auto factors = factors_seen_by(stage, access)) splits.emplace(access.ref, *factors);
    });
    for (const Definition& reader : stage_graph_.definitions) {
      for (const Instruction& load : reader.stage.inner) {
        const auto split = load.op == Op::kLoad ? splits.find(load.ref) : splits.end();
        if (split != splits.end() && !stays_strided(reader.stage, load, split->second)) {
          splits.erase(split);
        }
      }
    }
    for_each_access([&](const Stage&, Instruction& access) {
      const auto split = splits.find(access.ref);
      if (split == splits.end()) return;
      split_index(access, split->second.axis, split->second.inner, facts_);
    });
    for (const auto& [id, factors] : splits) {
      split_shape(graph_[id], factors.axis, factors.outer, factors.inner);
    }
    return !splits.empty();
  }

  StageGraph& stage_graph_;
  graph::Graph& graph_;
  sym::Facts& facts_;
  const std::vector<Expr>& sizes_;
  std::vector<bool> may_split_;
};

}  // namespace

void unmerge_axes(StageGraph& stage_graph, graph::Graph& graph, const std::vector<Expr>& sizes) {
  Unmerger(stage_graph, graph, sizes).run();
}

}  // namespace frit::fusion
