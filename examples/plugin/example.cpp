// A plugin with an operator for each of the three ways to compute one.
#include <frit/op.h>

#include <algorithm>
#include <cmath>

namespace {

using namespace frit::op;

// A lowering gives one element of the result. It fuses with its neighbours.
OpDef silu() {
  return OpDef("com.example.Silu", "x times the sigmoid of beta * x.")
      .input("x")
      .output("y")
      .dtypes(kFloatTypes)
      .number("beta", 1.0)
      .shape(broadcast_operands)
      .lower([](Element& e) {
        const Scalar x = e.input("x");
        return x / (1 + exp(-e.number("beta") * x));
      });
}

// A decomposition calls other operators. It fuses as they do, and needs no shape rule.
OpDef gated() {
  return OpDef("com.example.Gated", "x times the SiLU of gate, with broadcasting.")
      .input("x")
      .input("gate")
      .output("y")
      .dtypes(kFloatTypes)
      .decompose([](Expansion& call) {
        return call.input("x") * frit::call("com.example.Silu", {call.input("gate")})[0];
      });
}

// Selecting reorders a row, so it works on a copy in the scratch.
void find_medians(const NativeCall& call) {
  const std::span<float> row = call.scratch<float>();
  const auto middle = row.begin() + ((std::ssize(row) - 1) / 2);
  const float* next = call.input<float>("x").data();
  for (float& median : call.output<float>(0)) {
    std::copy_n(next, row.size(), row.begin());
    next += row.size();
    if (std::ranges::any_of(row, [](float element) { return std::isnan(element); })) {
      median = NAN;
      continue;
    }
    std::nth_element(row.begin(), middle, row.end());
    median = *middle;
  }
}

// A native kernel is for work that no loop nest suits. It cannot fuse.
OpDef median() {
  return OpDef("com.example.Median", "The median along the last axis, or the lower of two.")
      .input("x")
      .output("y")
      .dtypes({frit::DType::kFloat32})
      .native([](Inference& call) {
        Shape shape = call.shape("x");
        if (shape.empty()) call.invalid("needs an input with an axis");
        const Size length = shape.back();
        call.require(length >= 1, "at least one element on its last axis");
        shape.pop_back();
        return NativeForm{.results = {{frit::DType::kFloat32, shape}},
                          .scratch_bytes = length * sizeof(float),
                          .kernel = find_medians};
      });
}

}  // namespace

FRIT_PLUGIN(silu(), gated(), median())
