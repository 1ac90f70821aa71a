// Activation functions, all of them decompositions.
#include <cmath>
#include <numbers>

#include "ops/common.h"

namespace frit::ops {
namespace {

// `formula` works in the compute type, so that a 16-bit result is rounded once.
OpDef activation(std::string name, std::string summary,
                 Handle (*formula)(const Expansion&, Handle)) {
  return OpDef(std::move(name), std::move(summary))
      .input("X")
      .output("Y")
      .dtypes(kFloatTypes)
      .decompose([formula](Expansion& x) {
        return cast(formula(x, cast(x.input(0), compute_type(x.dtype(0)))), x.dtype(0));
      });
}

Handle sigmoid(const Expansion& /*unused*/, Handle x) {
  return call("Reciprocal", {call("Exp", {call("Neg", {x})}) + x.like(1)});
}

Handle leaky_relu(const Expansion& given, Handle x) {
  const Handle scaled = x * cast(given.number("alpha"), x.dtype());
  return call("Where", {call("Less", {x, x.like(0)}), scaled, x});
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

OpDef clip() {
  // The bounds may have any dtype, since those of older opsets are float32 whatever the input is.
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
  registry.add(clip());
  registry.add(activation("Sigmoid", "1 / (1 + exp(-X)).", sigmoid));
  registry.add(activation("LeakyRelu", "X, times alpha where it is negative.", leaky_relu)
                   .number("alpha", 0.01));
  registry.add(activation("Gelu", "X times the normal distribution's mass below X.", gelu)
                   .attribute("approximate", "none"));
}

}  // namespace frit::ops
