// Softmax and the norms. They are spelled in primitives, and fusion makes one kernel of each.
#include "ops/window.h"

namespace frit::ops {
namespace {

Handle widened(Handle x) { return cast(x, compute_type(x.dtype())); }

enum class Form : uint8_t { kProbabilities, kLogarithms };
// Before opset 13, `axis` stood for itself and all the axes after it.
enum class Span : uint8_t { kOneAxis, kTrailingAxes };

OpDef softmax(std::string name, std::string summary, Form form, Span span) {
  return OpDef(std::move(name), std::move(summary))
      .input("input")
      .output("output")
      .dtypes(kFloatTypes)
      .attribute("axis", span == Span::kOneAxis ? -1 : 1)
      .decompose([form, span](Expansion& x) {
        const int first = x.axis(x.integer("axis"), x.rank(0));
        const Integers axes = axis_range(first, span == Span::kOneAxis ? first + 1 : x.rank(0));
        const Handle input = widened(x.input(0));
        const Handle shifted = input - reduce(input, "max", axes);
        const Handle weights = call("Exp", {shifted});
        const Handle total = reduce(weights, "sum", axes);
        return cast(form == Form::kProbabilities ? weights / total : shifted - call("Log", {total}),
                    x.dtype(0));
      });
}

Handle inverse_deviation(const Expansion& x, Handle variance) {
  const Handle epsilon = variance.like(x.attribute<double>("epsilon"));
  return call("Reciprocal", {call("Sqrt", {variance + epsilon})});
}

std::vector<Handle> layer_normalization(Expansion& x) {
  if (x.integer("stash_type") != 1) x.unsupported("has a stash_type other than float32");
  const Integers axes = axis_range(x.axis(x.integer("axis"), x.rank(0)), x.rank(0));
  const Handle input = widened(x.input(0));
  const Handle mean = reduce(input, "mean", axes);
  const Handle centred = input - mean;
  const Handle scale = inverse_deviation(x, reduce(centred * centred, "mean", axes));

  require_fits(x, x.shape(1), x.shape(0));
  Handle result = centred * scale;
  result = result * widened(x.input(1));
  if (x.has(2)) {
    require_fits(x, x.shape(2), x.shape(0));
    result = result + widened(x.input(2));
  }
  return {cast(result, x.dtype(0)), cast(mean, DType::kFloat32), cast(scale, DType::kFloat32)};
}

Handle batch_normalization(Expansion& x) {
  if (x.flag("training_mode") || x.wants_output(1) || x.wants_output(2)) {
    x.unsupported("is in training mode");
  }
  // A vector is a batch with one channel.
  if (x.rank(0) == 0) x.invalid("needs an input with a batch axis");
  const Handle input =
      widened(x.rank(0) == 1 ? reshape(x.input(0), {x.shape(0)[0], 1}) : x.input(0));
  const auto statistic = [&](int operand) {
    return cast(per_channel(x, operand, input), input.dtype());
  };
  const Handle deviation = inverse_deviation(x, statistic(4));
  const Handle factor = statistic(1) * deviation;
  const Handle scaled = (input - statistic(3)) * factor;
  return reshape(cast(scaled + statistic(2), x.dtype(0)), x.shape(0));
}

}  // namespace

void add_normalizations(Registry& registry) {
  registry.add(softmax("Softmax", "exp(input), scaled to sum to 1 along an axis.",
                       Form::kProbabilities, Span::kOneAxis));
  registry.add(
      softmax("LogSoftmax", "The logarithm of Softmax.", Form::kLogarithms, Span::kOneAxis));
  registry.add(softmax("frit.TrailingSoftmax", "Softmax over all the axes from one on.",
                       Form::kProbabilities, Span::kTrailingAxes));
  registry.add(softmax("frit.TrailingLogSoftmax", "LogSoftmax over all the axes from one on.",
                       Form::kLogarithms, Span::kTrailingAxes));
  registry.add(
      OpDef("LayerNormalization", "Standardises over the axes from one on, then scales and shifts.")
          .input("X")
          .input("Scale")
          .optional_input("B")
          .dtypes(kFloatTypes)
          .output("Y")
          .output("Mean", Arity::kOptional)
          .output("InvStdDev", Arity::kOptional)
          .attribute("axis", -1)
          .attribute("epsilon", 1e-5)
          .attribute("stash_type", 1)
          .decompose_all(layer_normalization));
  registry.add(OpDef("BatchNormalization", "Standardises each channel by given statistics.")
                   .check(check_channels_first)
                   .input("X")
                   .input("scale", kFloatTypes)
                   .input("B", kFloatTypes)
                   .input("input_mean", kFloatTypes)
                   .input("input_var", kFloatTypes)
                   .dtypes(kFloatTypes)
                   .output("Y")
                   .output("running_mean", Arity::kOptional)
                   .output("running_var", Arity::kOptional)
                   .attribute("epsilon", 1e-5)
                   .attribute("momentum", 0.9)
                   .attribute("training_mode", 0)
                   .decompose(batch_normalization));
}

}  // namespace frit::ops
