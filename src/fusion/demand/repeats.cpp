#include <algorithm>
#include <map>

#include "base/ranges.h"
#include "fusion/demand/demand.h"
#include "fusion/splice.h"

namespace frit::fusion {
namespace {

// Whether anything but the store's index on `axis` depends on the symbol.
bool is_used_beside(const Stage& stage, Symbol symbol, int axis) {
  bool is_used = false;
  for_each_instruction(stage, [&](const Instruction& instruction) {
    for (int i = 0; i < count_of(instruction.index); ++i) {
      const bool is_own = &instruction == &stage.store() && i == axis;
      is_used = is_used || (!is_own && instruction.index[i].depends_on(symbol));
    }
  });
  return is_used;
}

// The stage now runs even where the dropped axes have no point. It must then neither load nor fail.
void run_only_if_positive(Stage& stage, const Expr& count, sym::Facts& facts) {
  if (facts.proves(sym::at_least(count, 1))) return;
  rewrite(stage, facts, [&](loop::Builder& builder, const loop::Body&) {
    return Splice{.mask = builder.test(sym::at_least(count, 1))};
  });
  stage.body.back().operands[1] = loop::kNone;
}

// Gives the axes of the result that have size 1 now.
std::vector<int> drop_unused_axes(Stage& stage, graph::Value& result, sym::Facts& facts) {
  std::vector<int> dropped;
  Expr repeats = 1;
  for (int axis = 0; axis < result.rank(); ++axis) {
    const std::optional<Symbol> symbol = stage.store().index[axis].symbol();
    if (!symbol || is_used_beside(stage, *symbol, axis)) continue;
    std::erase_if(stage.axes, [&](const loop::Axis& each) { return each.index == *symbol; });
    stage.body.back().index[axis] = 0;
    repeats = repeats * sym::min(std::exchange(result.type.shape[axis], 1), 1);
    dropped.push_back(axis);
  }
  run_only_if_positive(stage, repeats, facts);
  return dropped;
}

}  // namespace

void drop_repeats(StageGraph& stage_graph, graph::Graph& graph) {
  // A contraction steps through its operands, and a word runs along an axis.
  std::vector<bool> stays(graph.values.size());
  for (const ValueId id : stage_graph.stored_values()) stays[id] = true;
  for (const Definition& reader : stage_graph.definitions) {
    for (const Instruction& load : reader.stage.inner) {
      if (load.op != Op::kLoad) continue;
      if (reader.stage.is_contraction() || stage_graph.is_word(load)) stays[load.ref] = true;
    }
  }
  std::map<ValueId, std::vector<int>> dropped;
  for (Definition& definition : stage_graph.definitions) {
    Stage& stage = definition.stage;
    for_each_instruction(stage, [&](Instruction& load) {
      if (load.op != Op::kLoad || !dropped.contains(load.ref)) return;
      for (const int axis : dropped[load.ref]) load.index[axis] = 0;
    });
    const ValueId result = definition.result();
    if (stays[result] || !definition.is_plain_map()) continue;
    std::vector<int> axes = drop_unused_axes(stage, graph[result], stage_graph.facts);
    if (!axes.empty()) dropped[result] = std::move(axes);
  }
}

}  // namespace frit::fusion
