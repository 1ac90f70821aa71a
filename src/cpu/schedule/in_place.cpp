#include "cpu/schedule/in_place.h"

#include <algorithm>

#include "loop/contraction.h"

namespace frit::cpu {
namespace {

using loop::Stage;
using sym::Expr;

constexpr int64_t kMaxShortSide = 256;
// On Zen 4, attention in place takes 0.8 of the time for 12 rows, and 1.1 for 16.
constexpr int64_t kMaxRowsInPlace = 12;
// In a group, each thread packs a whole head of keys and of values. A large head is packed only up
// to this many elements, which is 8 MB of float32, since threads may be many.
constexpr int64_t kMaxPackedHead = int64_t{1} << 21;
// From this depth on, a panel is larger than a thread's share of any cache, and so is no faster to
// read than the operand is. With so few columns, the panels of a few threads would be larger than
// the operand.
constexpr int64_t kLeastDeepDepth = int64_t{1} << 17;
constexpr int64_t kMaxNarrowColumns = 64;

Expr depth_of(const Stage& contraction) { return sym::product(extents(contraction.reduced)); }

// The vectors run along the columns, or else along the depth of both operands.
bool can_read_in_place(const fusion::StageGraph& stage_graph, const Stage& stage) {
  if (stage.reduced.size() != 1 || stage.run_length != 0 || stage_graph.has_weights(stage) ||
      stage.inner.back().op != loop::Op::kMul || stage.block_sum() != loop::kNone) {
    return false;
  }
  const auto has_index = [](const loop::Instruction& each) { return !each.index.empty(); };
  const std::vector<int> loads = right_loads(stage);
  if (loads.size() != 1 || std::ranges::count_if(stage.inner, has_index) != 2) return false;
  const loop::Instruction& right = stage.inner[loads[0]];
  const sym::Symbol depth = stage.reduced[0].index;
  return stage_graph.is_contiguous(right, stage.axes.back().index) ||
         (stage_graph.is_contiguous(right, depth) &&
          stage_graph.is_contiguous(stage.left(), depth));
}

}  // namespace

bool has_short_side(const Stage& contraction, const sym::Facts& facts) {
  return facts.proves(sym::at_most(contraction.axes.back().extent, kMaxShortSide)) ||
         facts.proves(sym::at_most(depth_of(contraction), kMaxShortSide));
}

// The first contraction sums over a head, and a later one has a head for its columns.
Expr head_size(const std::vector<Stage>& group, const sym::Facts& facts) {
  Expr size;
  for (const Stage& stage : group) {
    if (!stage.is_contraction() || has_short_side(stage, facts)) continue;
    size = sym::max(size, &stage == group.data() ? depth_of(stage) : stage.axes.back().extent);
  }
  return size;
}

Expr reads_in_place(const fusion::StageGraph& stage_graph, const std::vector<Stage>& group,
                    const Stage& contraction, const Expr& rows) {
  if (!can_read_in_place(stage_graph, contraction)) return 0;
  const auto holds = [&](const sym::Condition& condition) {
    return stage_graph.facts.simplify(sym::indicator(condition));
  };
  const Expr depth = depth_of(contraction);
  const Expr& columns = contraction.axes.back().extent;
  const Expr is_too_large =
      group.size() > 1 ? holds(sym::less(kMaxShortSide, head_size(group, stage_graph.facts))) *
                             holds(sym::less(kMaxPackedHead, depth * columns))
                       : holds(sym::at_least(depth, kLeastDeepDepth)) *
                             holds(sym::at_most(columns, kMaxNarrowColumns));
  return stage_graph.facts.simplify(
      sym::max(holds(sym::at_most(rows, kMaxRowsInPlace)), is_too_large));
}

}  // namespace frit::cpu
