#include "fusion/looked_up_operands.h"

#include <algorithm>

#include "base/ranges.h"
#include "graph/op_def.h"
#include "loop/contraction.h"
#include "sym/substitute.h"

namespace frit::fusion {
namespace {

bool is_unmasked_load(const Instruction& instruction) {
  return instruction.op == Op::kLoad && instruction.operands[0] == loop::kNone;
}

// Whether the instruction loads one int64 for all the columns and all the depth.
bool can_be_looked_up(const Instruction& load, const Stage& stage) {
  if (!is_unmasked_load(load) || load.dtype != DType::kInt64) return false;
  const auto is_outer = [&](Symbol symbol) {
    return symbol.kind == Symbol::Kind::kSize ||
           std::ranges::count(stage.axes.begin(), stage.axes.end() - 1, symbol,
                              &loop::Axis::index) > 0;
  };
  return std::ranges::all_of(load.index, [&](const Expr& index) {
    return std::ranges::all_of(index.symbols(), is_outer);
  });
}

// A lookup for each symbol that the inner body binds, or none unless all can be looked up.
std::vector<Lookup> lookups_of(const Stage& stage) {
  std::vector<Lookup> lookups;
  for (const Instruction& instruction : stage.inner) {
    if (instruction.op == Op::kCheck) return {};
    if (instruction.op != Op::kBind) continue;
    const Instruction& load = stage.inner[instruction.operands[0]];
    if (!can_be_looked_up(load, stage)) return {};
    lookups.push_back({*instruction.index[0].symbol(), load});
  }
  return lookups;
}

// Inlining has taken the stage for a reduction, and so may have put more into the operands than a
// contraction takes: a plain load on the left, and a load or a decoded weight on the right.
bool has_strided_factors(const StageGraph& stage_graph, const Stage& stage) {
  const Symbol column = stage.axes.back().index;
  const auto is_strided = [&](const Instruction& load) {
    const Expr offset = stage_graph.offset(load);
    const auto is_linear = [&](const loop::Axis& axis) {
      return sym::linear_in(offset, axis.index).has_value();
    };
    return is_unmasked_load(load) && is_linear(stage.axes.back()) &&
           std::ranges::all_of(stage.reduced, is_linear);
  };
  if (!is_unmasked_load(stage.left()) || !is_strided(stage.left()) ||
      stage.left().depends_on(column) || !right_depends_on(stage, column)) {
    return false;
  }
  const std::vector<int> right = right_instructions(stage);
  return std::ranges::all_of(right, [&](int id) {
    const Instruction& part = stage.inner[id];
    if (part.op != Op::kLoad) return !part.depends_on(column);
    return is_strided(part) && (right.size() == 1 || stage_graph.graph[part.ref].constant);
  });
}

void limit_rows(Definition& definition, sym::Facts& facts) {
  const Stage& stage = definition.stage;
  const int mask = stage.store().operands[1];
  if (mask == loop::kNone || stage.body[mask].op != Op::kLess) return;
  const Instruction& row = stage.body[stage.body[mask].operands[0]];
  const Instruction& count = stage.body[stage.body[mask].operands[1]];
  if (row.op != Op::kIndex || stage.axes.size() < 2 || !can_be_looked_up(count, stage)) return;
  const Symbol rows = stage.axes[stage.axes.size() - 2].index;
  if (row.index[0] != rows || count.depends_on(rows)) return;
  const Symbol end = facts.new_index(sym::kMaxSize);
  definition.limits.lookups.push_back({end, count});
  definition.limits.ranges.push_back({.axis = rows, .end = end});
}

}  // namespace

void contract_looked_up_operands(StageGraph& stage_graph) {
  for (Definition& definition : stage_graph.definitions) {
    Stage& stage = definition.stage;
    const graph::OpDef& op = *stage_graph.graph.nodes[definition.main_node].op;
    if (!op.has(graph::Trait::kPartial) || stage.kind != Stage::Kind::kReduce ||
        stage.axes.empty() || stage.reduced.empty() || stage.accumulators.size() != 1 ||
        stage.accumulators[0].combine != Op::kAdd ||
        stage.inner[stage.accumulators[0].term].op != Op::kMul || !definition.limits.empty()) {
      continue;
    }
    std::vector<Lookup> lookups = lookups_of(stage);
    if (lookups.empty() || !has_strided_factors(stage_graph, stage)) continue;
    stage.kind = Stage::Kind::kContract;
    separate_operands(stage);
    definition.limits.lookups = std::move(lookups);
    limit_rows(definition, stage_graph.facts);
  }
}

}  // namespace frit::fusion
