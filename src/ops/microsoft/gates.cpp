// The gates around linear attention and shared experts, each of which is a few steps of arithmetic.
#include "ops/quantized/quantization.h"

namespace frit::ops {
namespace {

Handle gated_add(Expansion& x) {
  if (x.has(3)) x.unsupported("has a gate_weight");
  if (x.rank(0) == 0) x.invalid("cannot take scalars");
  Shape shape = x.shape(0);
  const Handle scaled = widen(shaped_input(x, 1, shape));
  shape.back() = 1;
  return x.input(0) + cast(scaled * widen(shaped_input(x, 2, shape)), x.dtype(0));
}

Handle gated_norm(Expansion& x) {
  if (x.rank(0) == 0) x.invalid("cannot take scalars");
  const Handle scale = ranked_input(x, 1, 1);
  const Expr size = scale.shape()[0];
  Shape heads = x.shape(0);
  x.env().require(sym::at_least(size, 1), "a scale that is not empty");
  x.env().require(sym::equal(sym::mod(heads.back(), size), 0),
                  "a last axis that is a multiple of its scale's length");
  heads.back() = sym::floor_div(heads.back(), size);
  heads.push_back(size);
  const Handle normalized =
      call("RMSNormalization", {reshape(widen(x.input(0)), heads), widen(scale)},
           {{"epsilon", x.attribute<double>("epsilon")}});
  const Handle gate = reshape(widen(shaped_input(x, 2, x.shape(0))), heads);
  Handle factor = call("Sigmoid", {gate});
  if (x.attribute<std::string>("activation") != "sigmoid") factor = factor * gate;
  return cast(reshape(normalized * factor, x.shape(0)), x.dtype(0));
}

Handles linear_attention_gate(Expansion& x) {
  if (x.rank(0) == 0) x.invalid("cannot take scalars");
  const Shape heads{x.shape(0).back()};
  const Handle steps = call("Softplus", {widen(x.input(0)) + shaped_input(x, 1, heads)});
  const Handle decay = cast(steps * shaped_input(x, 2, heads), x.dtype(0));
  if (!x.wants_output(1)) return {decay, Handle{}};
  return {decay, call("Sigmoid", {shaped_input(x, 3, x.shape(0))})};
}

}  // namespace

void add_microsoft_gates(Registry& registry) {
  registry.add(OpDef("com.microsoft.GatedAdd", "X + Y * gate, with one gate for each row.")
                   .input("X")
                   .input("Y")
                   .input("gate")
                   .optional_input("gate_weight")
                   .output("output")
                   .dtypes(kFloatTypes)
                   .decompose(gated_add));
  registry.add(OpDef("com.microsoft.GatedRMSNorm", "Each head's RMSNormalization, times a gate.")
                   .input("X")
                   .input("scale")
                   .input("gate")
                   .output("Y")
                   .dtypes(kFloatTypes)
                   .attribute("activation", "silu")
                   .attribute("epsilon", 1e-5)
                   .check([](const graph::Call& call) {
                     check_choice(call, "activation", {"silu", "swish", "sigmoid"});
                   })
                   .decompose(gated_norm));
  registry.add(OpDef("com.microsoft.LinearAttentionGate",
                     "decay_scale * Softplus(a + dt_bias), and Sigmoid(b).")
                   .input("a")
                   .input("dt_bias", kFloat32Type)
                   .input("decay_scale", kFloat32Type)
                   .optional_input("b")
                   .output("decay")
                   .output("beta", Arity::kOptional)
                   .dtypes(kScaleTypes)
                   .decompose_all(linear_attention_gate));
}

}  // namespace frit::ops
