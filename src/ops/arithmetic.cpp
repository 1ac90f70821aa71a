// Elementwise arithmetic and conversion.
#include "ops/common.h"

namespace frit::ops {
namespace {

loop::Value divide(Element& e) {
  const loop::Value dividend = e.input(0);
  const loop::Value divisor = e.input(1);
  if (!is_float(divisor.type())) {
    e.check(!equal(divisor, divisor.like(0)), "divides an integer by zero");
  }
  return dividend / divisor;
}

loop::Value power(Element& e) {
  const loop::Value base = e.input(0);
  const loop::Value exponent = e.input(1);
  // Norms and activations are spelled with these, and a library call per element would dominate.
  if (exponent.instruction().op == Op::kLiteral) {
    const double number = exponent.instruction().literal.real();
    if (number == 1) return base;
    if (number == 2) return base * base;
    if (number == 3) return base * base * base;
    if (number == -1 && is_float(base.type())) return base.like(1) / base;
  }
  // Unlike types meet in a wide one: float32 would lose whether a large integer exponent is odd.
  DType type = is_float(base.type()) || is_float(exponent.type()) ? DType::kFloat64 : DType::kInt64;
  if (exponent.type() == base.type()) type = base.type();
  const loop::Value wide_base = cast(base, type);
  return cast(apply(Op::kPow, wide_base, cast(exponent, type)), base.type());
}

OpDef pow() {
  return OpDef("Pow", "Raises X to the power Y, with broadcasting.")
      .input("X")
      .input("Y", kNumericTypes)
      .output("Z")
      .dtypes(kFloatTypes | kIndexTypes)
      .trait(Trait::kKeepsAxes)
      .shape([](Inference& call) { return Type{call.dtype(0), broadcast_shape(call)}; })
      .lower(power);
}

OpDef variadic(std::string name, std::string summary, Op combine) {
  return OpDef(std::move(name), std::move(summary))
      .variadic_input("data")
      .output("result")
      .dtypes(kNumericTypes)
      .trait(Trait::kKeepsAxes)
      .shape(broadcast_operands)
      .lower([combine](Element& e) {
        loop::Value result = e.input(0);
        for (int i = 1; i < e.operand_count(); ++i) result = apply(combine, result, e.input(i));
        return result;
      });
}

OpDef cast_op() {
  return unary("Cast", "Converts to another dtype.", kAllTypes)
      .required_attribute<DType>("to")
      // These two concern only 8-bit floats.
      .attribute("saturate", 1)
      .attribute("round_mode", "up")
      .shape([](Inference& call) { return Type{call.attribute<DType>("to"), call.shape(0)}; })
      .lower([](Element& e) { return cast(e.input(0), e.result().dtype); });
}

}  // namespace

void add_arithmetic(Registry& registry) {
  registry.add(binary("Add", "A + B.", kNumericTypes).lower(instruction(Op::kAdd)));
  registry.add(binary("Sub", "A - B.", kNumericTypes).lower(instruction(Op::kSub)));
  registry.add(binary("Mul", "A * B.", kNumericTypes).lower(instruction(Op::kMul)));
  registry.add(binary("Div", "A / B. Integers round towards zero.", kNumericTypes).lower(divide));
  registry.add(pow());
  registry.add(variadic("Sum", "The sum of the inputs.", Op::kAdd));
  registry.add(variadic("Min", "The least of the inputs, or NaN if one is.", Op::kMin));
  registry.add(variadic("Max", "The greatest of the inputs, or NaN if one is.", Op::kMax));
  registry.add(unary("Neg", "-X.", kSignedTypes | kFloatTypes).lower(instruction(Op::kNeg)));
  registry.add(unary("Abs", "The magnitude.", kNumericTypes).lower(instruction(Op::kAbs)));
  registry.add(unary("Sqrt", "The square root.", kFloatTypes).lower(instruction(Op::kSqrt)));
  registry.add(unary("Exp", "e to the power X.", kFloatTypes).lower(instruction(Op::kExp)));
  registry.add(unary("Log", "The natural logarithm.", kFloatTypes).lower(instruction(Op::kLog)));
  registry.add(unary("Tanh", "The hyperbolic tangent.", kFloatTypes).lower(instruction(Op::kTanh)));
  registry.add(unary("Erf", "The error function.", kFloatTypes).lower(instruction(Op::kErf)));
  registry.add(unary("Floor", "Rounds down.", kFloatTypes).lower(instruction(Op::kFloor)));
  registry.add(unary("Ceil", "Rounds up.", kFloatTypes).lower(instruction(Op::kCeil)));
  registry.add(unary("Reciprocal", "1 / X.", kFloatTypes).lower([](Element& e) {
    const loop::Value x = e.input(0);
    return x.like(1) / x;
  }));
  registry.add(cast_op());
}

}  // namespace frit::ops
