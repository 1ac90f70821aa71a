#include "fusion/row_reach.h"

#include <algorithm>

#include "exec/sweep.h"
#include "fusion/axes.h"

namespace frit::fusion {
namespace {

struct LeadingAxes {
  int batch = 0;
  int rows = 0;
};

std::optional<LeadingAxes> leading_axes(const StageGraph& stage_graph, const Instruction& access) {
  const graph::Value& value = stage_graph.graph[access.ref];
  if (value.rank() < 3 || stage_graph.is_word(access) || value.given_strides ||
      stage_graph.home(access.ref) != access.ref) {
    return std::nullopt;
  }
  const std::vector<int> order = value.axis_order();
  const auto rows = std::find_if(order.begin() + 1, order.end(),
                                 [&](int axis) { return value.type.shape[axis] != 1; });
  return rows == order.end() ? std::nullopt : std::optional(LeadingAxes{order[0], *rows});
}

// The least or the greatest value of an index over all of a stage's loops but `row`.
class Bounds {
 public:
  Bounds(const Stage& stage, Symbol row) : stage_(stage), row_(row) {}

  std::optional<Expr> of(const Expr& expr, bool is_upper) const {
    Expr sum = expr.offset();
    for (const sym::Term& term : expr.terms()) {
      const Expr whole({term}, 0);
      if (is_of_sizes(whole)) {
        sum = sum + whole;
        continue;
      }
      if (term.factors.size() > 1 || (term.coefficient < 0 && whole.depends_on(row_))) {
        return std::nullopt;
      }
      const auto bound = of_atom(*term.factors[0], is_upper == (term.coefficient > 0));
      if (!bound) return std::nullopt;
      sum = sum + (*bound * term.coefficient);
    }
    return sum;
  }

 private:
  std::optional<Expr> of_atom(const sym::AtomNode& atom, bool is_upper) const {
    if (atom.kind == sym::AtomKind::kSymbol) {
      if (atom.symbol == row_) return exec::Sweep::kRow;
      const loop::Axis* loop = find_loop(stage_, atom.symbol);
      if (loop == nullptr) return std::nullopt;
      return is_upper ? loop->extent - 1 : 0;
    }
    const bool divides = atom.kind == sym::AtomKind::kFloorDiv || atom.kind == sym::AtomKind::kMod;
    if (divides && atom.right.constant().value_or(0) < 1) return std::nullopt;
    if (atom.kind == sym::AtomKind::kMod) return is_upper ? atom.right - 1 : 0;
    const std::optional<Expr> left = of(atom.left, is_upper);
    const std::optional<Expr> right = of(atom.right, is_upper);
    return left && right ? std::optional(sym::apply(atom.kind, *left, *right)) : std::nullopt;
  }

  const Stage& stage_;
  Symbol row_;
};

}  // namespace

std::optional<RowAxes> find_row_axes(const StageGraph& stage_graph, const Group& group,
                                     const Instruction& access) {
  const std::optional<LeadingAxes> leading = leading_axes(stage_graph, access);
  if (!leading) return std::nullopt;
  RowAxes axes{.images = 1};
  int row_axes = 0;
  for (const auto& [extent, indices] : group.shared) {
    if (access.index[leading->batch].symbol() == indices[0]) {
      axes.image = indices[0];
      axes.images = extent;
    } else if (access.index[leading->rows].depends_on(indices[0])) {
      axes.row = indices[0];
      axes.rows = extent;
      ++row_axes;
    }
  }
  return row_axes == 1 ? std::optional(axes) : std::nullopt;
}

std::optional<RowReach> find_row_reach(const StageGraph& stage_graph, const Stage& stage,
                                       const Instruction& access, const RowAxes& axes) {
  const std::optional<LeadingAxes> leading = leading_axes(stage_graph, access);
  if (!leading) return std::nullopt;
  const graph::Shape& shape = stage_graph.graph[access.ref].type.shape;
  if (access.index[leading->batch] != (axes.image ? Expr(*axes.image) : Expr(0)) ||
      stage_graph.facts.simplify(shape[leading->batch]) != axes.images) {
    return std::nullopt;
  }
  const Expr& index = access.index[leading->rows];
  const Bounds bounds(stage, axes.row);
  const std::optional<Expr> first = bounds.of(index, false);
  const std::optional<Expr> last = bounds.of(index, true);
  if (!first || !last || !first->depends_on(exec::Sweep::kRow)) return std::nullopt;
  return RowReach{*first, *last, shape[leading->rows]};
}

}  // namespace frit::fusion
