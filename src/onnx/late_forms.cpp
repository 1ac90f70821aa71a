#include "onnx/late_forms.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/ranges.h"
#include "graph/draft_writer.h"

namespace frit::onnx {
namespace {

// From `opset` on, an operand may have these dtypes.
struct LateOperand {
  std::string_view op;
  int operand;
  DTypeSet dtypes;
  int64_t opset;
};

constexpr auto kLateOperands = std::to_array<LateOperand>({
    {"BitShift", 0, kSignedTypes, 28},
    {"Celu", 0, {DType::kFloat16, DType::kBFloat16, DType::kFloat64}, 28},
    {"Compress", 0, {DType::kBFloat16}, 28},
    {"Einsum", 0, {DType::kBFloat16}, 28},
    {"GatherND", 1, {DType::kInt32}, 29},
    {"OneHot", 2, {DType::kBFloat16}, 28},
    {"ReverseSequence", 0, {DType::kBFloat16}, 28},
    {"ScatterND", 1, {DType::kInt32}, 29},
    {"Unique", 0, {DType::kBFloat16}, 28},
});

constexpr int64_t kFloatModOpset = 28;
constexpr int64_t kScatterMeanOpset = 29;
constexpr int64_t kAnyRankGemmOpset = 29;
// From this opset on, ReduceLogSum and ReduceLogSumExp take no integers.
constexpr int64_t kFloatLogSumOpset = 28;

bool has_value(const graph::Node& node, std::string_view name, const graph::Attribute& value) {
  const auto found = node.attributes.find(name);
  return found != node.attributes.end() && found->second == value;
}

// Frit takes such integers through float64, and truncates.
void log_sum_in_floats(int statement, DType dtype, const graph::DraftWriter& writer) {
  graph::Node old = writer.draft().statements[statement].node;
  old.inputs[0] = writer.add("Cast", {old.inputs[0]}, {{"to", DType::kFloat64}});
  const graph::ValueId result = writer.add(old.op->name(), old.inputs, old.attributes);
  writer.draft().statements[statement].node = {.op = writer.registry().find("Cast"),
                                               .inputs = {result},
                                               .outputs = old.outputs,
                                               .attributes = {{"to", dtype}}};
}

}  // namespace

int64_t opset_of_form(const graph::Node& node, const graph::Draft& draft) {
  const std::string& op = node.op->name();
  const auto type = [&](int operand) -> const graph::PartialType& {
    return draft.values[node.inputs[operand]].type;
  };
  const auto has_dtype = [&](int operand, DTypeSet dtypes) {
    return type(operand).dtype && dtypes.contains(*type(operand).dtype);
  };
  if (op == "Mod" && !has_value(node, "fmod", int64_t{1}) && has_dtype(0, kFloatTypes))
    return kFloatModOpset;
  if (op == "Gemm" && type(0).shape && type(0).shape->size() != 2) return kAnyRankGemmOpset;
  if ((op == "ScatterElements" || op == "ScatterND") &&
      has_value(node, "reduction", std::string("mean"))) {
    return kScatterMeanOpset;
  }
  const auto* late = std::ranges::find(kLateOperands, op, &LateOperand::op);
  return late != kLateOperands.end() && has_dtype(late->operand, late->dtypes) ? late->opset : 0;
}

void restate_dropped_forms(graph::Draft& draft, int64_t opset, const graph::Registry& registry) {
  if (opset < kFloatLogSumOpset) return;
  for (int scope = 0; scope < count_of(draft.scopes); ++scope) {
    for (const int statement : std::exchange(draft.scopes[scope].statements, {})) {
      const graph::Node& node = draft.statements[statement].node;
      if (node.op->name() == "ReduceLogSum" || node.op->name() == "ReduceLogSumExp") {
        const std::optional<DType> dtype = draft.values[node.inputs[0]].type.dtype;
        if (dtype && !is_float(*dtype)) {
          log_sum_in_floats(statement, *dtype,
                            {draft, registry, scope, node.origin, node.op->name()});
        }
      }
      draft.scopes[scope].statements.push_back(statement);
    }
  }
}

}  // namespace frit::onnx
