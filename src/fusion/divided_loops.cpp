// A load whose index is divided by a small number would be a gather. With the loop split in two,
// each remainder has a plain load.
#include <optional>

#include "fusion/access_cost.h"
#include "fusion/axes.h"
#include "fusion/stage_graph.h"

namespace frit::fusion {
namespace {

// The number by which the expression divides the index itself, if there is such a number.
std::optional<int64_t> find_divisor(const Expr& expr, Symbol index) {
  for (const sym::Term& term : expr.terms()) {
    for (const sym::Atom& atom : term.factors) {
      if (atom->kind != sym::AtomKind::kFloorDiv && atom->kind != sym::AtomKind::kMod) continue;
      const auto linear = sym::linear_in(atom->left, index);
      if (linear && linear->stride == 1 && linear->base.constant()) return atom->right.constant();
    }
  }
  return std::nullopt;
}

}  // namespace

void split_divided_loops(StageGraph& stage_graph) {
  for (Definition& map : stage_graph.definitions) {
    if (!map.is_plain_map() || map.stage.axes.empty() || !map.limits.empty()) continue;
    const auto [index, extent] = map.stage.axes.back();
    for (const Instruction* load : map.loads()) {
      const int64_t divisor = find_divisor(stage_graph.offset(*load), index).value_or(0);
      if (divisor < 2 || divisor > kMaxInterleaved || extent == divisor ||
          stage_graph.facts.simplify(sym::mod(extent, divisor)) != 0) {
        continue;
      }
      split_loop(map.stage, index, stage_graph.facts.simplify(sym::floor_div(extent, divisor)),
                 divisor, stage_graph.facts);
      break;
    }
  }
}

}  // namespace frit::fusion
