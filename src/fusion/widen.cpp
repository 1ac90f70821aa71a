#include "fusion/widen.h"

namespace frit::fusion {
namespace {

// Whether storing the instruction's value as `dtype` would lose nothing that a model asked for.
bool fits(const loop::Body& body, int position, DType dtype) {
  const Instruction& instruction = body[position];
  switch (instruction.op) {
    case Op::kLiteral: return true;
    case Op::kLoad:
    case Op::kCast: return instruction.dtype == dtype;
    case Op::kSelect:
      return fits(body, instruction.operands[1], dtype) &&
             fits(body, instruction.operands[2], dtype);
    default: return false;
  }
}

}  // namespace

void widen_intermediates(StageGraph& stage_graph, graph::Graph& graph, const Scheduler& scheduler) {
  std::vector<bool> stays(graph.values.size());
  for (const ValueId id : stage_graph.stored_values()) stays[id] = true;
  for (const Definition& definition : stage_graph.definitions) {
    if (!scheduler.multiplies_16_bit_floats() || !definition.stage.precision) continue;
    for (const Instruction& factor : definition.stage.inner) {
      if (factor.op == Op::kLoad) stays[factor.ref] = true;
    }
  }
  for (Definition& definition : stage_graph.definitions) {
    Stage& stage = definition.stage;
    const auto follow_graph = [&](Instruction& instruction) {
      if (instruction.is_access() && !stage_graph.is_word(instruction)) {
        instruction.dtype = graph[instruction.ref].type.dtype;
      }
    };
    for_each_instruction(stage, follow_graph);
    DType& dtype = graph[definition.result()].type.dtype;
    if (!is_16_bit_float(dtype) || stays[definition.result()] ||
        fits(stage.body, stage.store().operands[0], dtype)) {
      continue;
    }
    dtype = compute_type(dtype);
    for_each_instruction(stage, follow_graph);
  }
}

}  // namespace frit::fusion
