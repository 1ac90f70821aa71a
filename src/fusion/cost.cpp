#include "fusion/cost.h"

#include <algorithm>
#include <map>

#include "base/ranges.h"
#include "loop/contraction.h"
#include "loop/unrolling.h"

namespace frit::fusion {
namespace {

int64_t count_arithmetic(const loop::Body& body) {
  return std::ranges::count_if(body, [](const Instruction& instruction) {
    return is_float(instruction.dtype) && (is_unary(instruction.op) || is_binary(instruction.op));
  });
}

bool multiplies_bytes(const Stage& stage) {
  return stage.is_contraction() && is_dot(stage.inner[stage.product()].op);
}

// The points along unrolled axes share most of a body.
Expr body_runs(const Definition& definition) {
  const Stage& stage = definition.stage;
  if (stage.is_update()) return definition.iterations();
  return sym::floor_div(sym::product(extents(stage.axes)),
                        sym::product(extents(unrolled_axes(stage))));
}

// A product of few rows waits for its right operand, and a byte from memory takes about as long as
// an instruction on one element.
Expr right_bytes(const Stage& contraction) {
  Expr bytes;
  for (const int id : right_loads(contraction)) {
    const Instruction& load = contraction.inner[id];
    Expr read = dtype_size(load.dtype);
    for (const auto* axes : {&contraction.axes, &contraction.reduced}) {
      for (const auto& [index, extent] : *axes) read = read * (load.depends_on(index) ? extent : 1);
    }
    bytes = bytes + read;
  }
  return bytes;
}

}  // namespace

exec::Cost estimate_cost(const StageGraph& stage_graph, const Group& group) {
  exec::Cost cost;
  std::map<ValueId, Expr> touched;
  for (const int member : group.members) {
    const Definition& definition = stage_graph.definitions[member];
    const Stage& stage = definition.stage;
    const Expr terms = stage.accumulators.empty() ? 0 : definition.iterations() * stage.condition;
    // A contraction's multiply-add is far cheaper than a general instruction.
    const bool is_tiled = stage.is_contraction();
    cost.work = cost.work + (body_runs(definition) * count_of(stage.body)) +
                (terms * (is_tiled ? 1 : count_of(stage.inner)));
    if (is_tiled) cost.work = cost.work + right_bytes(stage);
    // Only the data says which rows of a masked contraction run, and as a rule no row runs.
    if (is_tiled && stage.store().operands[1] != loop::kNone) continue;
    const int64_t products = multiplies_bytes(stage) ? dtype_size(stage.right().dtype) : 1;
    const Expr of_terms = terms * (is_tiled ? 2 * products : count_arithmetic(stage.inner) + 1);
    cost.flops = cost.flops + (body_runs(definition) * count_arithmetic(stage.body)) + of_terms;
    if (multiplies_bytes(stage)) cost.byte_flops = cost.byte_flops + of_terms;
    for_each_instruction(stage, [&](const Instruction& access) {
      if (!access.is_access() || contains(group.internal, access.ref)) return;
      // A gather reads only a part of its table.
      const Expr count = stage_graph.element_count(access.ref);
      touched[access.ref] = is_tiled ? count : sym::min(count, definition.iterations());
    });
  }
  for (const auto& [id, count] : touched) {
    cost.bytes = cost.bytes + (count * dtype_size(stage_graph.graph[id].type.dtype));
  }
  return cost;
}

}  // namespace frit::fusion
