// ONNX Runtime's versions of Gelu.
#include "ops/attention/heads.h"

namespace frit::ops {
namespace {

graph::Decomposition biased_gelu(const std::string& approximation) {
  return [approximation](Expansion& x) -> std::vector<Handle> {
    Handle input = widen(x.input(0));
    if (x.has(1)) {
      if (input.rank() == 0) x.invalid("cannot add a bias to a scalar");
      input = input + widen(shaped_input(x, 1, {input.shape().back()}));
    }
    return {cast(call("Gelu", {input}, {{"approximate", approximation}}), x.dtype(0))};
  };
}

Handle quick_gelu(Expansion& x) {
  const Handle input = widen(x.input(0));
  const Handle gate = call("Sigmoid", {input * input.like(x.attribute<double>("alpha"))});
  return cast(input * gate, x.dtype(0));
}

}  // namespace

void add_microsoft_activations(Registry& registry) {
  registry.add(OpDef("com.microsoft.Gelu", "Gelu, with no approximation.")
                   .input("X")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .decompose_all(biased_gelu("none")));
  registry.add(OpDef("com.microsoft.BiasGelu", "Gelu of A + B, where B is a vector.")
                   .input("A")
                   .input("B")
                   .output("C")
                   .dtypes(kFloatTypes)
                   .decompose_all(biased_gelu("none")));
  registry.add(OpDef("com.microsoft.FastGelu", "Gelu of X + bias, approximated with tanh.")
                   .input("X")
                   .optional_input("bias")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .decompose_all(biased_gelu("tanh")));
  registry.add(OpDef("com.microsoft.QuickGelu", "X * Sigmoid(alpha * X).")
                   .input("X")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("alpha", 1.702)
                   .decompose(quick_gelu));
}

}  // namespace frit::ops
