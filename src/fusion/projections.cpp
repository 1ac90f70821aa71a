#include "fusion/projections.h"

#include <algorithm>

#include "base/ranges.h"
#include "fusion/axes.h"

namespace frit::fusion {
namespace {

// Bounds the time to compile one kernel.
constexpr int kMaxProjections = 4;
// Projections that lie side by side are all in memory at once, where each might have been used up
// before the next. So together they are at most this many times as wide as their operand is deep.
// Queries, keys and values are 3 or 4 times as wide.
constexpr int64_t kMaxWidening = 6;

bool is_projection(const StageGraph& stage_graph, const Stage& stage) {
  return stage.is_contraction() && stage_graph.has_weights(stage) &&
         stage.store().operands[1] == loop::kNone;
}

// The newcomer's stage with the loops of `first`, if the two have the same rows, the same limits
// and the same left operand.
std::optional<Stage> on_loops_of(const Definition& first, const Definition& newcomer) {
  const Stage& model = first.stage;
  Stage stage = newcomer.stage;
  if (stage.axes.size() != model.axes.size() || extents(stage.reduced) != extents(model.reduced)) {
    return std::nullopt;
  }
  sym::Substitution loops;
  for (int i = 0; i < count_of(stage.axes); ++i) {
    const bool is_row = i + 1 < count_of(stage.axes);
    if (is_row && stage.axes[i].extent != model.axes[i].extent) return std::nullopt;
    loops[stage.axes[i].index] = model.axes[i].index;
  }
  for (int i = 0; i < count_of(stage.reduced); ++i) {
    loops[stage.reduced[i].index] = model.reduced[i].index;
  }
  Limits limits;
  limits.add(newcomer.limits, loops);
  if (limits.lookups != first.limits.lookups || limits.ranges != first.limits.ranges) {
    return std::nullopt;
  }
  rename(stage, loops);
  return stage.left() == model.left() ? std::optional(std::move(stage)) : std::nullopt;
}

// Whether a tile of `reader` needs only the same tile of `first`. The two have the same loops.
bool reads_same_point(const StageGraph& stage_graph, const Stage& first, const Stage& reader) {
  const Instruction& store = first.store();
  const auto is_plain = [](const Expr& index) { return index == 0 || index.symbol(); };
  bool is_same = first.axes.back().extent == reader.axes.back().extent &&
                 std::ranges::all_of(store.index, is_plain);
  for_each_instruction(reader, [&](const Instruction& load) {
    if (load.op != Op::kLoad || load.ref != store.ref) return;
    is_same = is_same && stage_graph.offset(load) == stage_graph.offset(store);
  });
  return is_same;
}

bool fit_side_by_side(const StageGraph& stage_graph, const Group& group) {
  Expr columns;
  for (const int member : group.members) {
    columns = columns + stage_graph.definitions[member].stage.axes.back().extent;
  }
  const Stage& first = stage_graph.definitions[group.members[0]].stage;
  const int64_t terms_in_word =
      stage_graph.is_word(first.left()) ? dtype_size(first.right().dtype) : 1;
  const Expr depth = sym::product(extents(first.reduced)) * terms_in_word;
  return count_of(group.members) <= kMaxProjections &&
         stage_graph.facts.proves(sym::at_most(columns, depth * kMaxWidening));
}

}  // namespace

std::optional<Group> with_projection(const StageGraph& stage_graph, Group group, int position) {
  const Definition& newcomer = stage_graph.definitions[position];
  const Stage& first = stage_graph.definitions[group.members[0]].stage;
  if (!is_projection(stage_graph, first) || !is_projection(stage_graph, newcomer.stage)) {
    return std::nullopt;
  }
  const std::optional<Stage> renamed =
      on_loops_of(stage_graph.definitions[group.members[0]], newcomer);
  if (!renamed) return std::nullopt;
  const bool reads_member = std::ranges::any_of(group.members, [&](int member) {
    const ValueId result = stage_graph.definitions[member].result();
    return std::ranges::count(newcomer.loads(), result, &Instruction::ref) > 0;
  });
  const bool is_alone = group.members.size() == 1;
  const bool shares_columns = group.shared.size() == first.axes.size();
  group.members.push_back(position);
  if (reads_member) {
    if (!is_alone || !reads_same_point(stage_graph, first, *renamed)) return std::nullopt;
  } else {
    if ((shares_columns && !is_alone) || !fit_side_by_side(stage_graph, group)) return std::nullopt;
    if (is_alone) group.shared.pop_back();
  }
  for (int i = 0; i < count_of(group.shared); ++i) {
    group.shared[i].indices.push_back(newcomer.stage.axes[i].index);
  }
  return group;
}

}  // namespace frit::fusion
