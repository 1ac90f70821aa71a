#include "onnx/upgrade.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/elements.h"
#include "onnx/tensor_proto.h"

namespace frit::onnx {
namespace {

// From opset `since`, what was an attribute is an input.
struct Move {
  std::string_view op;
  int64_t since;
  std::string_view attribute;
  int input;
};

constexpr auto kMoves = std::to_array<Move>({
    {"Clip", 11, "min", 1},          {"Clip", 11, "max", 2},
    {"DFT", 20, "axis", 2},          {"Dropout", 12, "ratio", 1},
    {"Pad", 11, "pads", 1},          {"Pad", 11, "value", 2},
    {"ReduceL1", 18, "axes", 1},     {"ReduceL2", 18, "axes", 1},
    {"ReduceLogSum", 18, "axes", 1}, {"ReduceLogSumExp", 18, "axes", 1},
    {"ReduceMax", 18, "axes", 1},    {"ReduceMean", 18, "axes", 1},
    {"ReduceMin", 18, "axes", 1},    {"ReduceProd", 18, "axes", 1},
    {"ReduceSum", 13, "axes", 1},    {"ReduceSumSquare", 18, "axes", 1},
    {"Slice", 10, "starts", 1},      {"Slice", 10, "ends", 2},
    {"Slice", 10, "axes", 3},        {"Split", 13, "split", 1},
    {"Squeeze", 13, "axes", 1},      {"TopK", 10, "k", 1},
    {"Unsqueeze", 13, "axes", 1},    {"Upsample", 9, "scales", 1},
});

// Before opset `since`, an integer attribute had this default.
struct OldDefault {
  std::string_view op;
  int64_t since;
  std::string_view attribute;
  int64_t value;
};

constexpr auto kOldDefaults = std::to_array<OldDefault>({{"DFT", 20, "axis", 1}});

// From opset `since` on, an attribute has this default in a file. The operator's own default is the
// value that earlier opsets fixed, on which built graphs and direct calls rely.
struct NewDefault {
  std::string_view op;
  int64_t since;
  std::string_view attribute;
  double value;
};

constexpr auto kNewDefaults = std::to_array<NewDefault>({
    {"HammingWindow", 29, "alpha", 0.54F},
    {"HammingWindow", 29, "beta", 0.46F},
});

// Before opset `since`, the operator meant what `older` does.
struct Change {
  std::string_view op;
  int64_t since;
  std::string_view older;
};

constexpr auto kChanges = std::to_array<Change>({
    {"Softmax", 13, "frit.TrailingSoftmax"},
    {"LogSoftmax", 13, "frit.TrailingLogSoftmax"},
    {"Hardmax", 13, "frit.TrailingHardmax"},
    {"Resize", 11, "Upsample"},
});

// Before opset `since`, a word in an attribute was spelled `older`, or left out if `older` is
// empty.
struct Spelling {
  std::string_view op;
  int64_t since;
  std::string_view attribute;
  std::string_view older;
  std::string_view newer;
};

constexpr auto kSpellings = std::to_array<Spelling>({
    {"GridSample", 20, "mode", "bilinear", "linear"},
    {"GridSample", 20, "mode", "bicubic", "cubic"},
    {"RoiAlign", 16, "coordinate_transformation_mode", "", "output_half_pixel"},
    {"Upsample", 7, "mode", "bilinear", "linear"},
});

void apply(const Move& move, graph::Node& node, graph::Draft& draft) {
  const auto found = node.attributes.find(move.attribute);
  if (found == node.attributes.end()) return;
  const ConstantPtr constant = graph::as_constant(found->second, node.origin);
  if (!constant || constant->dtype() == DType::kString)
    fail<ModelError>("node {} has text for its '{}'", node.origin, move.attribute);
  if (count_of(node.inputs) <= move.input) node.inputs.resize(move.input + 1, graph::kAbsent);
  node.inputs[move.input] = draft.add_constant(constant);
  node.attributes.erase(found);
}

void apply(const Spelling& spelling, graph::Node& node) {
  const auto found = node.attributes.find(spelling.attribute);
  const bool is_older = found == node.attributes.end()
                            ? spelling.older.empty()
                            : found->second == graph::Attribute(std::string(spelling.older));
  if (is_older) node.attributes[std::string(spelling.attribute)] = std::string(spelling.newer);
}

// ONNX writes a dtype as a number, and 0 for none.
void decode_dtypes(graph::Node& node) {
  for (const graph::AttributeDef& wanted : node.op->attributes()) {
    const auto found = node.attributes.find(wanted.name);
    if (found == node.attributes.end() || !std::holds_alternative<DType>(wanted.value)) continue;
    const auto* code = std::get_if<int64_t>(&found->second);
    if (code != nullptr && *code == 0 &&
        wanted.presence == graph::AttributeDef::Presence::kOptional) {
      node.attributes.erase(found);
    } else if (code != nullptr) {
      found->second = dtype_from_code(*code, "node " + node.origin);
    }
  }
}

}  // namespace

void upgrade(graph::Node& node, int64_t opset, graph::Draft& draft,
             const graph::Registry& registry) {
  const auto applies = [&](const auto& rule) {
    return rule.op == node.op->name() && opset < rule.since;
  };
  for (const OldDefault& old : kOldDefaults) {
    if (applies(old)) node.attributes.try_emplace(std::string(old.attribute), old.value);
  }
  for (const NewDefault& late : kNewDefaults) {
    if (late.op != node.op->name() || opset < late.since) continue;
    node.attributes.try_emplace(std::string(late.attribute), late.value);
  }
  for (const Move& move : kMoves) {
    if (applies(move)) apply(move, node, draft);
  }
  for (const Spelling& spelling : kSpellings) {
    if (applies(spelling)) apply(spelling, node);
  }
  for (const Change& change : kChanges) {
    if (applies(change)) node.op = registry.find(change.older);
  }
  decode_dtypes(node);
}

bool has_other_default(std::string_view op, std::string_view attribute, int64_t opset) {
  return std::ranges::any_of(kNewDefaults, [&](const NewDefault& late) {
    return late.op == op && late.attribute == attribute && opset >= late.since;
  });
}

std::string_view newer_softmax(std::string_view op) {
  const auto* change = std::ranges::find(kChanges, op, &Change::older);
  return change != kChanges.end() && op.starts_with("frit.Trailing") ? change->op : "";
}

void simplify_upgrades(graph::Draft& draft, const graph::Registry& registry) {
  for (graph::Draft::Statement& statement : draft.statements) {
    graph::Node& node = statement.node;
    const std::string_view newer = newer_softmax(node.op->name());
    if (newer.empty()) continue;
    const int64_t axis = std::get<int64_t>(node.attributes.at("axis"));
    const std::optional<graph::Shape>& shape = draft.values[node.inputs[0]].type.shape;
    if (axis == -1 || (shape && axis == count_of(*shape) - 1)) node.op = registry.find(newer);
  }
}

}  // namespace frit::onnx
