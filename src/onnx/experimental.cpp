#include "onnx/experimental.h"

#include <algorithm>
#include <array>

#include "graph/elements.h"
#include "os/locks.h"

namespace frit::onnx {
namespace {

using graph::Integers;
using graph::ValueId;

// An attribute that is left over might have changed the meaning.
void replace_with(OldNode& old, std::string_view op, graph::Ids operands,
                  graph::Attributes attributes = {}) {
  old.expect_no_attributes();
  old.become(op, std::move(operands), std::move(attributes));
}

// A float attribute as a constant with the dtype of the node's input.
ValueId like_input(const OldNode& old, const graph::Attribute& value) {
  const ValueId constant =
      old.writer.draft().add_constant(graph::as_constant(value, old.writer.origin()));
  return old.writer.add("CastLike", {constant, old.input(0)});
}

ValueId scaled_input(const OldNode& old, double factor) {
  return old.writer.add("Mul", {old.input(0), like_input(old, factor)});
}

void restate_affine(OldNode& old) {
  const ValueId scaled = scaled_input(old, old.take<double>("alpha").value_or(1));
  replace_with(old, "Add", {scaled, like_input(old, old.take<double>("beta").value_or(0))});
}

void restate_scale(OldNode& old) {
  replace_with(old, "Mul", {old.input(0), like_input(old, old.take<double>("scale").value_or(1))});
}

// alpha * curve(beta * x).
void restate_scaled_curve(OldNode& old, std::string_view curve) {
  const ValueId bent =
      old.writer.add(curve, {scaled_input(old, old.take_required<double>("beta"))});
  replace_with(old, "Mul", {bent, like_input(old, old.take_required<double>("alpha"))});
}

// scale * x + bias. The Reshape requires a bias for each channel.
void restate_image_scaler(OldNode& old) {
  const std::optional<graph::Reals> given = old.take<graph::Reals>("bias");
  if (!given) return restate_scale(old);
  const graph::DraftWriter& writer = old.writer;
  const ValueId scaled = scaled_input(old, old.take<double>("scale").value_or(1));
  const ValueId channels = writer.add("Shape", {old.input(0)}, {{"start", 1}, {"end", 2}});
  const ValueId bias =
      writer.add("Reshape", {like_input(old, *given), channels}, {{"allowzero", 1}});
  const ValueId trailing = axes_past(writer, old.input(0), bias, 1);
  replace_with(old, "Add", {scaled, with_trailing_ones(writer, bias, trailing)});
}

// `border` is what goes at the left, top, right and bottom of an image. If `scale` gives a height
// and a width, the right and bottom borders follow from those. Slice would accept a box that
// reaches outside the image, which the Pad and the Reshape refuse.
void restate_crop(OldNode& old) {
  const auto border = old.take_required<Integers>("border");
  const Integers size = old.take<Integers>("scale").value_or(Integers{});
  const auto is_size = [](int64_t number) { return number >= 0 && number <= sym::kMaxSize; };
  if (border.size() != 4 || !std::ranges::all_of(border, is_size)) {
    old.invalid("needs four sizes in its border");
  }
  if ((!size.empty() && size.size() != 2) || !std::ranges::all_of(size, is_size)) {
    old.invalid("needs a height and a width in its scale");
  }
  const graph::DraftWriter& writer = old.writer;
  const ValueId image = old.input(0);
  if (size.empty()) {
    const Integers pads{0, 0, -border[1], -border[0], 0, 0, -border[3], -border[2]};
    return replace_with(old, "Pad", {image, writer.integers(pads)});
  }
  const ValueId box =
      writer.add("Slice", {image, writer.integers({border[1], border[0]}),
                           writer.integers({border[1] + size[0], border[0] + size[1]}),
                           writer.integers({2, 3})});
  const ValueId leading = writer.add("Shape", {image}, {{"end", 2}});
  const ValueId shape = writer.add("Concat", {leading, writer.integers(size)}, {{"axis", 0}});
  replace_with(old, "Reshape", {box, shape}, {{"allowzero", 1}});
}

void restate_copy(OldNode& old) { replace_with(old, "Identity", old.node.inputs); }

struct Experiment {
  std::string_view op;
  int most_inputs;
  /// Takes the attributes that it knows, and makes the node a standard one.
  void (*restate)(OldNode&);
};

constexpr auto kExperiments = std::to_array<Experiment>({
    {"Affine", 1, restate_affine},
    {"Crop", 1, restate_crop},
    {"DynamicSlice", 4, [](OldNode& old) { replace_with(old, "Slice", old.node.inputs); }},
    {"ImageScaler", 1, restate_image_scaler},
    {"MemcpyFromHost", 1, restate_copy},
    {"MemcpyToHost", 1, restate_copy},
    {"ParametricSoftplus", 1, [](OldNode& old) { restate_scaled_curve(old, "Softplus"); }},
    {"Scale", 1, restate_scale},
    {"ScaledTanh", 1, [](OldNode& old) { restate_scaled_curve(old, "Tanh"); }},
});

}  // namespace

const graph::OpDef* find_experimental_op(std::string_view name) {
  const ForkDelay delay;
  // Never destroyed, since another thread may be loading a model when the process ends.
  static const auto* const kDefinitions =
      new std::vector(map_to_vector(kExperiments, [](const Experiment& each) {
        return graph::OpDef(graph::OpDef(std::string(each.op), "").output("Y"));
      }));
  const auto found = std::ranges::find(*kDefinitions, name, &graph::OpDef::name);
  return found == kDefinitions->end() ? nullptr : &*found;
}

bool rewrite_experimental(OldNode& old) {
  const auto* found = std::ranges::find(kExperiments, old.node.op->name(), &Experiment::op);
  if (found == kExperiments.end() || old.node.op != find_experimental_op(found->op)) return false;
  if (count_of(old.node.inputs) > found->most_inputs) old.invalid("has too many inputs");
  found->restate(old);
  return true;
}

}  // namespace frit::onnx
