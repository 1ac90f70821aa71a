// Activation functions, all of them decompositions.
#include <cmath>
#include <numbers>

#include "ops/common.h"

namespace frit::ops {
namespace {

// `formula` works in the compute type, so that a 16-bit result is rounded once.
OpDef activation(std::string name, std::string summary, Handle (*formula)(const Expansion&, Handle),
                 std::string_view input = "X", std::string_view output = "Y") {
  return OpDef(std::move(name), std::move(summary))
      .input(input)
      .output(output)
      .dtypes(kFloatTypes)
      .decompose(
          [formula](Expansion& x) { return cast(formula(x, widen(x.input(0))), x.dtype(0)); });
}

// The activation `formula` of the gate A, times the value B.
OpDef gated(std::string name, std::string summary, Handle (*formula)(const Expansion&, Handle)) {
  return OpDef(std::move(name), std::move(summary))
      .input("A")
      .input("B")
      .output("Y")
      .dtypes(kFloatTypes)
      .decompose([formula](Expansion& x) {
        const Handle value = widen(shaped_input(x, 1, x.shape(0)));
        return cast(formula(x, widen(x.input(0))) * value, x.dtype(0));
      });
}

Handle parameter(const Expansion& given, std::string_view name, Handle x) {
  return cast(given.number(name), x.dtype());
}

Handle where_negative(Handle x, Handle replacement) {
  return where(call("Less", {x, x.like(0)}), replacement, x);
}

Handle between_0_and_1(Handle x) { return call("Clip", {x, x.like(0), x.like(1)}); }

Handle sigmoid(const Expansion& /*unused*/, Handle x) {
  return call("Reciprocal", {call("Exp", {call("Neg", {x})}) + x.like(1)});
}

Handle leaky_relu(const Expansion& given, Handle x) {
  return where_negative(x, x * parameter(given, "alpha", x));
}

Handle thresholded_relu(const Expansion& given, Handle x) {
  return where(call("Greater", {x, parameter(given, "alpha", x)}), x, x.like(0));
}

Handle elu(const Expansion& given, Handle x) {
  const Handle curve = call("Expm1", {x});
  return where_negative(x, curve * parameter(given, "alpha", x));
}

Handle selu(const Expansion& given, Handle x) {
  const Handle unscaled = elu(given, x);
  return unscaled * parameter(given, "gamma", x);
}

Handle celu(const Expansion& given, Handle x) {
  const Handle alpha = parameter(given, "alpha", x);
  return where_negative(x, call("Expm1", {x / alpha}) * alpha);
}

Handle hard_sigmoid(const Expansion& given, Handle x) {
  const Handle scaled = x * parameter(given, "alpha", x);
  return between_0_and_1(scaled + parameter(given, "beta", x));
}

Handle hard_swish(const Expansion& /*unused*/, Handle x) {
  const Handle scaled = x * x.like(1.0 / 6);
  return x * between_0_and_1(scaled + x.like(0.5));
}

Handle swish(const Expansion& given, Handle x) {
  return x * sigmoid(given, x * parameter(given, "alpha", x));
}

// The exponential is at most 1, so it cannot overflow.
Handle softplus(const Expansion& /*unused*/, Handle x) {
  const Handle excess = call("Log1p", {call("Exp", {call("Neg", {call("Abs", {x})})})});
  return call("Relu", {x}) + excess;
}

Handle softsign(const Expansion& /*unused*/, Handle x) {
  return x / (call("Abs", {x}) + x.like(1));
}

// tanh(log(1 + e)) is n / (n + 2), where n is e * (e + 2). From x = 20 on, even a float64 rounds
// that quotient to 1.
Handle mish(const Expansion& /*unused*/, Handle x) {
  const Handle e = call("Exp", {call("Min", {x.like(20), x})});
  const Handle n = e * (e + x.like(2));
  return x * (n / (n + x.like(2)));
}

Handle gelu(const Expansion& given, Handle x) {
  const auto& approximation = given.attribute<std::string>("approximate");
  if (approximation != "none" && approximation != "tanh") {
    given.invalid("has an unknown approximation '" + approximation + "'");
  }
  const Handle half = x * x.like(0.5);
  if (approximation == "none") {
    return half * (call("Erf", {x * x.like(1 / std::numbers::sqrt2)}) + x.like(1));
  }
  const Handle cubic = x + (x * x * x * x.like(0.044715));
  return half * (call("Tanh", {cubic * x.like(std::sqrt(2 / std::numbers::pi))}) + x.like(1));
}

OpDef relu() {
  return OpDef("Relu", "max(0, X).")
      .input("X")
      .output("Y")
      .dtypes(kSignedTypes | kFloatTypes)
      .decompose([](Expansion& x) { return call("Max", {x.input(0).like(0), x.input(0)}); });
}

OpDef prelu() {
  return OpDef("PRelu", "X, times the slope where it is negative.")
      .input("X")
      .input("slope")
      .output("Y")
      .dtypes(kFloatTypes | kIndexTypes | DTypeSet{DType::kUInt32, DType::kUInt64})
      .decompose([](Expansion& x) {
        require_fits(x, x.shape(1), x.shape(0));
        return where_negative(x.input(0), x.input(0) * expand(x.input(1), x.shape(0)));
      });
}

// Integers meet the thresholds in float64. Integer results stay exact unless the bias has a
// fraction.
Handle shrink(Expansion& x) {
  const double bias = x.attribute<double>("bias");
  const double threshold = x.attribute<double>("lambd");
  const Handle real = is_float(x.dtype(0)) ? widen(x.input(0)) : cast(x.input(0), DType::kFloat64);
  const bool is_exact = !is_float(x.dtype(0)) && bias == std::trunc(bias);
  const Handle input = is_exact ? x.input(0) : real;
  const Handle shift =
      is_exact ? cast(x.builder().scalar(Scalar::from_real(DType::kInt64, bias)), x.dtype(0))
               : real.like(bias);
  const Handle is_high = call("Greater", {real, real.like(threshold)});
  const Handle is_low = call("Less", {real, real.like(-threshold)});
  const Handle unless_low = where(is_high, input - shift, input.like(0));
  return cast(where(is_low, input + shift, unless_low), x.dtype(0));
}

OpDef clip() {
  // The bounds may have any dtype, since the bounds of older opsets are float32 whatever the input
  // is.
  return OpDef("Clip", "Limits the input to [min, max]. If they cross, max wins.")
      .input("input")
      .optional_input("min", kNumericTypes)
      .like_first()
      .optional_input("max", kNumericTypes)
      .like_first()
      .output("output")
      .dtypes(kNumericTypes)
      .decompose([](Expansion& x) {
        Handle result = x.input(0);
        if (x.has(1)) result = call("Max", {cast(scalar_input(x, 1), x.dtype(0)), result});
        if (x.has(2)) result = call("Min", {cast(scalar_input(x, 2), x.dtype(0)), result});
        return result;
      });
}

}  // namespace

void add_activations(Registry& registry) {
  registry.add(relu());
  registry.add(prelu());
  registry.add(
      OpDef("Shrink", "0 from -lambd to lambd, and elsewhere the input moved by bias towards 0.")
          .input("input")
          .output("output")
          .dtypes(kNumericTypes)
          .attribute("bias", 0.0)
          .attribute("lambd", 0.5)
          .decompose(shrink));
  registry.add(clip());
  registry.add(activation("Sigmoid", "1 / (1 + exp(-X)).", sigmoid));
  registry.add(activation("LeakyRelu", "X, times alpha where it is negative.", leaky_relu)
                   .number("alpha", 0.01));
  registry.add(activation("Gelu", "X times the normal distribution's mass below X.", gelu)
                   .attribute("approximate", "none"));
  registry.add(
      activation("ThresholdedRelu", "X where it exceeds alpha, and 0 elsewhere.", thresholded_relu)
          .number("alpha", 1.0));
  registry.add(activation("Elu", "X, or alpha * (exp(X) - 1) where it is negative.", elu)
                   .number("alpha", 1.0));
  registry.add(activation("Selu", "gamma times Elu.", selu)
                   .number("alpha", 1.6732631921768188)
                   .number("gamma", 1.0507010221481323));
  registry.add(activation("Celu", "X, or alpha * (exp(X / alpha) - 1) where it is negative.", celu)
                   .number("alpha", 1.0));
  registry.add(activation("HardSigmoid", "alpha * X + beta, limited to [0, 1].", hard_sigmoid)
                   .number("alpha", 0.2)
                   .number("beta", 0.5));
  registry.add(activation("HardSwish", "X times X / 6 + 1 / 2 limited to [0, 1].", hard_swish));
  registry.add(activation("Swish", "X * sigmoid(alpha * X).", swish).number("alpha", 1.0));
  registry.add(
      gated("SwiGLU", "Swish of A, times B, which has A's shape.", swish).number("alpha", 1.0));
  registry.add(gated("GeGLU", "Gelu of A, times B, which has A's shape.", gelu)
                   .attribute("approximate", "none"));
  registry.add(activation("Softplus", "log(1 + exp(X)).", softplus));
  registry.add(activation("Softsign", "input / (1 + abs(input)).", softsign, "input", "output"));
  registry.add(activation("Mish", "X * tanh(softplus(X)).", mish));
}

}  // namespace frit::ops
