// Softmax, and the norms over axes that the caller chooses. These operators are spelled in
// primitives, and fusion makes one kernel of each operator.
#include "ops/reduce/moments.h"

namespace frit::ops {
namespace {

enum class SoftmaxResult : uint8_t { kProbabilities, kLogarithms };
// Before opset 13, `axis` stood for itself and all the axes after it.
enum class Span : uint8_t { kOneAxis, kTrailingAxes };

// log(sum(exp(shifted))), where the greatest element is 0. That element's weight of 1 stays out of
// the sum, in which the 1 would round away the small weights that are all that the logarithm holds.
Handle log_of_total(Handle shifted, const Integers& axes) {
  const Handle is_greatest = call("Equal", {shifted, shifted.like(0)});
  const Handle lesser = where(is_greatest, shifted.like(0), call("Exp", {shifted}));
  const Handle ties = reduce(cast(is_greatest, shifted.dtype()), "sum", axes) - shifted.like(1);
  return call("Log1p", {reduce(lesser, "sum", axes) + ties});
}

OpDef softmax(std::string name, std::string summary, SoftmaxResult result_kind, Span span) {
  return OpDef(std::move(name), std::move(summary))
      .input("input")
      .output("output")
      .dtypes(kFloatTypes)
      .attribute("axis", span == Span::kOneAxis ? -1 : 1)
      .decompose([result_kind, span](Expansion& x) {
        const int first = x.axis(x.integer("axis"), x.rank(0));
        const Integers axes = axis_range(first, span == Span::kOneAxis ? first + 1 : x.rank(0));
        const Handle input = widen(x.input(0));
        const Handle shifted = input - reduce(input, "max", axes);
        if (result_kind == SoftmaxResult::kLogarithms)
          return cast(shifted - log_of_total(shifted, axes), x.dtype(0));
        const Handle weights = call("Exp", {shifted});
        const Handle total = reduce(weights, "sum", axes);
        // The total is at least 1, so multiplying by its reciprocal is as good as dividing, and
        // much faster.
        return cast(weights * call("Reciprocal", {total}), x.dtype(0));
      });
}

Integers normalized_axes(const Expansion& x) {
  return axis_range(x.axis(x.integer("axis"), x.rank(0)), x.rank(0));
}

// An operand that scales or shifts the first operand, in the dtype of `like`.
Handle fitted(const Expansion& x, int operand, Handle like) {
  require_fits(x, x.shape(operand), x.shape(0));
  return cast(x.input(operand), like.dtype());
}

std::vector<Handle> layer_normalization(Expansion& x) {
  const auto [mean, centred, variance] = moments(stashed(x), normalized_axes(x));
  const Handle scale = inverse_deviation(x, variance);
  Handle result = centred * scale;
  result = result * fitted(x, 1, result);
  if (x.has(2)) result = result + fitted(x, 2, result);
  return {cast(result, x.dtype(0)), cast(mean, stash_type(x)), cast(scale, stash_type(x))};
}

Handle rms_normalization(Expansion& x) {
  Handle input = stashed(x);
  if (x.dtype(1) == DType::kFloat64) input = cast(input, DType::kFloat64);
  const Handle result =
      input * inverse_deviation(x, reduce(input * input, "mean", normalized_axes(x)));
  return cast(result * fitted(x, 1, result), x.dtype(1));
}

Handle lp_normalization(Expansion& x) {
  const int64_t p = x.integer("p");
  if (p != 1 && p != 2) x.invalid("needs a p of 1 or 2");
  const Integers axes{x.axis(x.integer("axis"), x.rank(0))};
  const Handle input = squarable(x.input(0), axes).data;
  const Handle norm = p == 1 ? reduce(call("Abs", {input}), "sum", axes)
                             : call("Sqrt", {reduce(input * input, "sum", axes)});
  const Handle is_zero = call("Equal", {norm, norm.like(0)});
  // Multiplying is much faster than dividing, and a wider dtype hides the reciprocal's extra
  // rounding.
  const bool is_wider = input.dtype() != x.dtype(0);
  const Handle unit = is_wider ? input * call("Reciprocal", {norm}) : input / norm;
  return cast(where(is_zero, input.like(0), unit), x.dtype(0));
}

Handle mean_variance_normalization(Expansion& x) {
  const std::vector<int> given = x.axes(x.attribute<Integers>("axes"), x.rank(0));
  const Integers axes =
      given.empty() ? axis_range(0, x.rank(0)) : Integers(given.begin(), given.end());
  const auto [mean, centred, variance] = moments(widen(x.input(0)), axes);
  // Unlike the other norms, this one adds its epsilon after the square root.
  const Handle epsilon = variance.like(x.attribute<double>("epsilon"));
  return cast(centred / (call("Sqrt", {variance}) + epsilon), x.dtype(0));
}

}  // namespace

void add_normalizations(Registry& registry) {
  registry.add(softmax("Softmax", "exp(input), scaled to sum to 1 along an axis.",
                       SoftmaxResult::kProbabilities, Span::kOneAxis));
  registry.add(softmax("LogSoftmax", "The logarithm of Softmax.", SoftmaxResult::kLogarithms,
                       Span::kOneAxis));
  registry.add(softmax("frit.TrailingSoftmax", "Softmax over all the axes from one on.",
                       SoftmaxResult::kProbabilities, Span::kTrailingAxes));
  registry.add(softmax("frit.TrailingLogSoftmax", "LogSoftmax over all the axes from one on.",
                       SoftmaxResult::kLogarithms, Span::kTrailingAxes));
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
  registry.add(OpDef("RMSNormalization",
                     "Divides by the root mean square over the axes from one on, then scales.")
                   .input("X")
                   .input("scale", kFloatTypes)
                   .dtypes(kFloatTypes)
                   .output("Y")
                   .attribute("axis", -1)
                   .attribute("epsilon", 1e-5)
                   .attribute("stash_type", 1)
                   .decompose(rms_normalization));
  registry.add(
      OpDef("LpNormalization", "Divides by the L1 or L2 norm along an axis. Zeros stay zeros.")
          .input("input")
          .output("output")
          .dtypes(kFloatTypes)
          .attribute("axis", -1)
          .attribute("p", 2)
          .decompose(lp_normalization));
  registry.add(OpDef("MeanVarianceNormalization", "Standardises over the given axes.")
                   .input("X")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("axes", Integers{0, 2, 3})
                   .attribute("epsilon", 1e-9)
                   .decompose(mean_variance_normalization));
}

}  // namespace frit::ops
