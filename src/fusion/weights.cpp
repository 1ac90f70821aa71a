#include "fusion/weights.h"

#include <algorithm>

#include "base/ranges.h"

namespace frit::fusion {
namespace {

// Weights of 4 bits with zero points take up to 80 instructions, since each view on the way
// counts as a load and a store, and each map has a store that inlining drops.
constexpr int kMaxDecodingInstructions = 96;

// A contraction repeats the decoding for each tile of rows, so each instruction has to take about a
// cycle.
bool is_cheap(const Instruction& instruction) {
  switch (instruction.op) {
    case Op::kLoad: return instruction.operands[0] == loop::kNone;
    case Op::kLiteral:
    case Op::kIndex:
    case Op::kStore:
    case Op::kCast:
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kAnd:
    case Op::kXor:
    case Op::kBitCast:
    case Op::kShiftRight: return true;
    default: return false;
  }
}

}  // namespace

std::vector<bool> find_decoded_weights(const StageGraph& stage_graph) {
  constexpr int kTooMany = kMaxDecodingInstructions + 1;
  std::vector<int> sizes = map_to_vector(stage_graph.graph.values, [](const graph::Value& value) {
    return value.constant ? 0 : kTooMany;
  });
  for (const Definition& map : stage_graph.definitions) {
    // Packing reads a scale before the loop over its block starts, so no scale may be missing.
    const bool is_filled = stage_graph.element_count(map.result()).constant().value_or(0) > 0;
    const bool may_decode = is_filled && map.stage.kind == Stage::Kind::kMap &&
                            !map.loads().empty() && std::ranges::all_of(map.stage.body, is_cheap);
    int size = may_decode ? map.size() : kTooMany;
    for (const Instruction* load : map.loads()) size += sizes[load->ref];
    sizes[map.result()] = std::min(size, kTooMany);
  }
  return map_to_vector(sizes, [](int size) { return size < kTooMany; });
}

std::vector<bool> find_widened_bytes(const StageGraph& stage_graph) {
  // Two casts, a difference and a product, each with its loads and its store.
  constexpr int kTooMany = 20;
  std::vector<int> sizes = map_to_vector(stage_graph.graph.values, [](const graph::Value& value) {
    return value.constant || dtype_size(value.type.dtype) == 1 ? 0 : kTooMany;
  });
  for (const Definition& map : stage_graph.definitions) {
    if (sizes[map.result()] == 0 || !map.is_plain_map() ||
        !std::ranges::all_of(map.stage.body, is_cheap))
      continue;
    int size = map.size();
    for (const Instruction* load : map.loads()) size += sizes[load->ref];
    sizes[map.result()] = std::min(size, kTooMany);
  }
  return map_to_vector(sizes, [](int size) { return size > 0 && size < kTooMany; });
}

}  // namespace frit::fusion
