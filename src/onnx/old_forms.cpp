#include "onnx/old_forms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "base/fail.h"
#include "base/ranges.h"
#include "onnx/experimental.h"
#include "onnx/old_node.h"
#include "onnx/tensor_proto.h"

namespace frit::onnx {
namespace {

using graph::Draft;
using graph::Ids;
using graph::Integers;
using graph::kAbsent;
using graph::ValueId;

// The second operand lined up with the first operand's axes from `axis` on, or else with the first
// operand's last axes.
void align_operands(OldNode& old) {
  const std::optional<int64_t> axis = old.take<int64_t>("axis");
  if (old.take<int64_t>("broadcast").value_or(0) == 0 || !axis) return;
  if (*axis < 0) old.unsupported("broadcasts from a negative axis");
  const ValueId count = axes_past(old.writer, old.input(0), old.input(1), *axis);
  old.node.inputs[1] = with_trailing_ones(old.writer, old.input(1), count);
}

// The slope's first axis was the channels, unless the slope had as many axes as the data.
void align_slope(OldNode& old) {
  const graph::DraftWriter& writer = old.writer;
  const ValueId past = axes_past(writer, old.input(0), old.input(1), 1);
  old.node.inputs[1] =
      with_trailing_ones(writer, old.input(1), writer.add("Max", {past, writer.integer(0)}));
}

void drop_broadcast(OldNode& old) { old.take<int64_t>("broadcast"); }

// The attribute `output_sequence` only said whether the first output may be left out.
void drop_output_sequence(OldNode& old) { old.take<int64_t>("output_sequence"); }

void expect_test_mode(OldNode& old) {
  if (old.take<int64_t>("is_test").value_or(0) == 0) old.unsupported("trains, having no is_test");
}

// With `spatial` = 0, each position had its own statistics. Those are ordinary statistics of
// channels, once every position is a channel.
void normalize_each_position(OldNode& old) {
  if (old.take<int64_t>("spatial") != 0 || old.node.outputs.size() > 1) return;
  const graph::DraftWriter& writer = old.writer;
  // MXNet writes `spatial` = 0 for ordinary statistics too.
  const auto& scale_shape = writer.draft().values[old.input(1)].shape;
  if (scale_shape && scale_shape->size() == 1) return;
  Ids flat{writer.add("Flatten", {old.input(0)})};
  for (int i = 1; i < count_of(old.node.inputs); ++i) {
    flat.push_back(writer.add("Reshape", {old.input(i), writer.integers({-1})}));
  }
  const ValueId normalized = writer.add("BatchNormalization", flat, old.node.attributes);
  old.become("Reshape", {normalized, writer.add("Shape", {old.input(0)})}, {{"allowzero", 1}});
}

// Asking for the statistics was the way to ask for training.
void train_if_asked(OldNode& old) {
  if (old.node.outputs.size() > 3) old.unsupported("gives saved_mean or saved_var");
  if (old.node.outputs.size() > 1) old.node.attributes["training_mode"] = int64_t{1};
}

void name_to_code(OldNode& old) {
  const auto name = old.take_required<std::string>("to");
  const std::optional<int64_t> code = code_from_enumerator(name);
  if (!code) old.invalid(fmt::format("casts to the unknown type '{}'", name));
  old.node.attributes["to"] = *code;
}

void clip_to_finite(OldNode& old) {
  if (old.opset < 6) return;
  old.node.attributes.try_emplace("min", double{std::numeric_limits<float>::lowest()});
  old.node.attributes.try_emplace("max", double{std::numeric_limits<float>::max()});
}

void join_channels(OldNode& old) { old.node.attributes.try_emplace("axis", int64_t{1}); }

// The mask had the data's dtype.
void mask_with_ones(OldNode& old) {
  if (old.node.outputs.size() != 2) return;
  const graph::DraftWriter& writer = old.writer;
  const ValueId one = writer.add("CastLike", {writer.integer(1), old.input(0)});
  writer.add("Expand", {one, writer.add("Shape", {old.input(0)})});
  Draft& draft = writer.draft();
  const ValueId mask = old.node.outputs.back();
  draft.statements.back().node.outputs = {mask};
  draft.values[mask].producer = count_of(draft.statements) - 1;
  old.node.outputs.pop_back();
}

void take_whole_power(OldNode& old) {
  const double power = old.take<double>("p").value_or(2);
  if (power != std::floor(power) || std::abs(power) > INT32_MAX) {
    old.unsupported("has a p that is not a whole number");
  }
  old.node.attributes["p"] = static_cast<int64_t>(power);
}

// The experimental operator took images, and its statistics span the batch, as in ONNX Runtime.
void name_normalized_axes(OldNode& old) {
  if (old.take<int64_t>("across_channels").value_or(0) != 0) {
    old.node.attributes.try_emplace("axes", Integers{0, 1, 2, 3});
  }
  if (old.take<int64_t>("normalize_variance").value_or(1) != 0) return;
  const ValueId axes = old.writer.integers(old.take<Integers>("axes").value_or(Integers{0, 2, 3}));
  const ValueId mean = old.writer.add("ReduceMean", {old.input(0), axes});
  old.become("Sub", {old.input(0), mean}, old.node.attributes);
}

void rename_paddings(OldNode& old) {
  old.node.attributes["pads"] = old.take_required<Integers>("paddings");
}

void shape_to_input(OldNode& old) {
  old.node.inputs = {old.input(0), old.writer.integers(old.take_required<Integers>("shape"))};
}

// ONNX Runtime runs such a node as if it had no reduction, so the file's meaning is in doubt.
void refuse_mean(OldNode& old) {
  const auto found = old.node.attributes.find("reduction");
  if (found != old.node.attributes.end() && found->second == graph::Attribute("mean")) {
    old.invalid("needs opset 29 for the reduction 'mean'");
  }
}

void round_selu_defaults(OldNode& old) {
  old.node.attributes.try_emplace("alpha", double{1.6732F});
  old.node.attributes.try_emplace("gamma", double{1.0507F});
}

// The sizes had the data's dtype.
void cast_split(OldNode& old) {
  if (old.node.inputs.size() < 2 || old.node.inputs[1] == kAbsent) return;
  old.node.inputs[1] = old.writer.add("Cast", {old.input(1)}, {{"to", DType::kInt64}});
}

void drop_empty_split(OldNode& old) {
  const Integers sizes = old.take<Integers>("split").value_or(Integers{});
  if (!sizes.empty()) old.node.attributes["split"] = sizes;
}

// The old Tile repeated along one axis only.
void tile_one_axis(OldNode& old) {
  const graph::DraftWriter& writer = old.writer;
  const auto integer = [&](int position) {
    return writer.add("Cast", {old.input(position)}, {{"to", DType::kInt64}});
  };
  const ValueId rank = writer.add("Size", {writer.add("Shape", {old.input(0)})});
  const ValueId axes = writer.add("Range", {writer.integer(0), rank, writer.integer(1)});
  const ValueId is_tiled = writer.add("Equal", {axes, writer.add("Gather", {axes, integer(2)})});
  old.node.inputs = {old.input(0), writer.add("Where", {is_tiled, integer(1), writer.integer(1)})};
}

// The input that k became is a vector.
void list_k(OldNode& old) { old.node.attributes["k"] = Integers{old.take_required<int64_t>("k")}; }

void scale_images(OldNode& old) {
  const auto height = old.take_required<double>("height_scale");
  const auto width = old.take_required<double>("width_scale");
  old.node.attributes["scales"] = graph::Reals{1, 1, height, width};
}

// Every operand and result of the old Scan had a batch axis first. So a Scan over the batch runs
// today's Scan for each member, on as many entries as the member has, and pads the member's results
// with zeros.
void scan_batches(OldNode& old) {
  const auto scanned = old.take_required<int64_t>("num_scan_inputs");
  const int count = count_of(old.node.inputs) - 1;
  if (scanned < 1 || scanned > count) old.invalid("has a wrong num_scan_inputs");
  const int states = count - static_cast<int>(scanned);
  graph::Attributes attributes = {{"num_scan_inputs", scanned}};
  if (const auto directions = old.take<Integers>("directions")) {
    attributes["scan_input_directions"] = *directions;
  }
  old.expect_no_attributes();

  const graph::DraftWriter member = old.writer.body();
  const ValueId zero = member.integers({0});
  const bool has_lengths = old.node.inputs[0] != kAbsent;
  const ValueId length =
      has_lengths ? member.add("Unsqueeze", {member.add_input(), zero}) : kAbsent;
  Ids operands(count);
  for (ValueId& operand : operands) operand = member.add_input();
  ValueId pads = kAbsent;
  if (has_lengths) {
    const ValueId longest = member.add("Shape", {operands.back()}, {{"end", 1}});
    const ValueId parts =
        member.add("Concat", {length, member.add("Sub", {longest, length})}, {{"axis", 0}});
    pads = member.add("Mul", {parts, member.integers({0, 1})});
    for (ValueId& sequence : std::span(operands).subspan(states)) {
      sequence = member.add_all("Split", {sequence, parts}, {}, 2).front();
    }
  }
  member.draft().scopes[old.statement.bodies[0]].parent = member.scope();
  const Ids results = member.add_all("Scan", operands, attributes, count_of(old.node.outputs),
                                     old.statement.bodies);
  for (int i = 0; i < count_of(results); ++i) {
    const bool is_short = has_lengths && i >= states;
    member.add_output(is_short ? member.add("Pad", {results[i], pads, kAbsent, zero}) : results[i]);
  }
  const Ids batched(old.node.inputs.begin() + (has_lengths ? 0 : 1), old.node.inputs.end());
  old.become("Scan", batched, {{"num_scan_inputs", int64_t{count_of(batched)}}});
  old.statement.bodies = {member.scope()};
}

// Before opset `since`, the operator's nodes need the rewrite `apply`. An operator's rows apply in
// order.
struct Rewrite {
  std::string_view op;
  int64_t since;
  void (*apply)(OldNode&);
};

constexpr auto kRewrites = std::to_array<Rewrite>({
    {"Add", 7, align_operands},
    {"And", 7, align_operands},
    {"BatchNormalization", 7, expect_test_mode},
    {"BatchNormalization", 14, train_if_asked},
    {"BatchNormalization", 9, normalize_each_position},
    {"Cast", 6, name_to_code},
    {"Clip", 11, clip_to_finite},
    {"Concat", 4, join_channels},
    {"Div", 7, align_operands},
    {"Dropout", 7, expect_test_mode},
    {"Dropout", 10, mask_with_ones},
    {"Equal", 7, align_operands},
    {"Gemm", 7, drop_broadcast},
    {"GlobalLpPool", 2, take_whole_power},
    {"Greater", 7, align_operands},
    {"GRU", 7, drop_output_sequence},
    {"Less", 7, align_operands},
    {"LpPool", 2, take_whole_power},
    {"LSTM", 7, drop_output_sequence},
    {"MeanVarianceNormalization", 9, name_normalized_axes},
    {"Mul", 7, align_operands},
    {"Or", 7, align_operands},
    {"Pad", 2, rename_paddings},
    {"Pow", 7, align_operands},
    {"PRelu", 7, align_slope},
    {"Reshape", 5, shape_to_input},
    {"RNN", 7, drop_output_sequence},
    {"Scan", 9, scan_batches},
    {"ScatterElements", 29, refuse_mean},
    {"ScatterND", 29, refuse_mean},
    {"Selu", 6, round_selu_defaults},
    {"Split", 2, cast_split},
    {"Split", 13, drop_empty_split},
    {"Sub", 7, align_operands},
    {"Tile", 6, tile_one_axis},
    {"TopK", 10, list_k},
    {"Upsample", 7, scale_images},
    {"Xor", 7, align_operands},
});

}  // namespace

bool rewrite_old_form(Draft::Statement& statement, int64_t opset,
                      const graph::DraftWriter& writer) {
  // `consumed_inputs` was a hint about reusing memory, which many operators took.
  if (opset < 6 && statement.node.op->domain().empty())
    statement.node.attributes.erase("consumed_inputs");
  OldNode old{statement, statement.node, writer, opset};
  if (rewrite_experimental(old)) return false;
  const std::string& op = statement.node.op->name();
  for (const Rewrite& rewrite : kRewrites) {
    if (rewrite.op == op && opset < rewrite.since) rewrite.apply(old);
  }
  return !old.is_replaced;
}

}  // namespace frit::onnx
