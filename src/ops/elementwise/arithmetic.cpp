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

// Moves a remainder that has the dividend's sign to the divisor's side of 0.
loop::Value with_sign_of_divisor(loop::Value rest, loop::Value divisor) {
  const loop::Value zero = rest.like(0);
  const loop::Value is_positive = zero < rest;
  const loop::Value is_negative = rest < zero;
  const loop::Value has_wrong_sign = select(divisor < zero, is_positive, is_negative);
  return rest + select(has_wrong_sign, divisor, zero);
}

// Without `fmod`, even a zero has the divisor's sign.
loop::Value float_remainder(Element& e) {
  const loop::Value dividend = e.input(0);
  const loop::Value divisor = e.input(1);
  const loop::Value rest = apply(Op::kFmod, dividend, divisor);
  if (e.flag("fmod")) return rest;
  const loop::Value zero = rest.like(0);
  const loop::Value moved = with_sign_of_divisor(rest, divisor);
  const loop::Value signed_zero = zero / divisor;
  return select(equal(rest, zero), signed_zero, moved);
}

// Integers go by way of their quotient, so that a remainder of sizes folds into a formula.
loop::Value remainder(Element& e) {
  if (is_float(e.dtype(0))) return float_remainder(e);
  const loop::Value dividend = e.input(0);
  const loop::Value divisor = e.input(1);
  const loop::Value rest = dividend - (divide(e) * divisor);
  if (e.flag("fmod") || !is_signed(divisor.type())) return rest;
  return with_sign_of_divisor(rest, divisor);
}

OpDef mod() {
  return binary("Mod", "The remainder of A / B, with B's sign, or with A's if fmod is set.",
                kNumericTypes)
      .attribute("fmod", 0)
      .lower(remainder);
}

loop::Value sign(Element& e) {
  const loop::Value x = e.input(0);
  const loop::Value zero = x.like(0);
  const loop::Value one = x.like(1);
  const loop::Value at_most_one = select(zero < x, one, x);
  const loop::Value is_negative = x < zero;
  return select(is_negative, x.like(-1), at_most_one);
}

// Opsets 9 to 12 allow Erf of integers.
loop::Value error_function(Element& e) {
  const loop::Value x = e.input(0);
  return cast(apply(Op::kErf, is_float(x.type()) ? x : cast(x, DType::kFloat64)), x.type());
}

loop::Value power(Element& e) {
  const loop::Value base = e.input(0);
  const loop::Value exponent = e.input(1);
  // Norms and activations are spelled with the exponents below, and a library call per element
  // would dominate.
  if (exponent.instruction().op == Op::kLiteral) {
    const double number = exponent.instruction().literal.real();
    if (number == 1) return base;
    if (number == 2) return base * base;
    if (number == 3) return base * base * base;
    if (number == -1 && is_float(base.type())) return base.like(1) / base;
  }
  // Operands of different dtypes meet in a wide dtype: float32 would lose whether a large integer
  // exponent is odd.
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
      .trait(Trait::kElementwise)
      .shape([](Inference& call) { return Type{call.dtype(0), broadcast_shape(call)}; })
      .lower(power);
}

OpDef variadic(std::string name, std::string summary, Op combine) {
  return OpDef(std::move(name), std::move(summary))
      .variadic_input("data")
      .output("result")
      .dtypes(kNumericTypes)
      .trait(Trait::kKeepsAxes)
      .trait(Trait::kElementwise)
      .trait(Trait::kAssociative)
      .shape(broadcast_operands)
      .lower([combine](Element& e) {
        loop::Value result = e.input(0);
        for (int i = 1; i < e.operand_count(); ++i) result = apply(combine, result, e.input(i));
        return result;
      });
}

OpDef mean() {
  return OpDef("Mean", "The mean of the inputs.")
      .variadic_input("data")
      .output("mean")
      .dtypes(kFloatTypes)
      .decompose([](Expansion& x) {
        const Handle total = call("Sum", map_to_vector(x.inputs(), widen));
        return cast(total / total.like(x.operand_count()), x.dtype(0));
      });
}

template <const DTypeSet& kSet>
bool casts_one_of(const graph::Call& call) {
  return kSet.contains(call.dtype(0)) || kSet.contains(call.attribute<DType>("to"));
}

OpDef cast_op() {
  return unary("Cast", "Converts to another dtype.", kAnyType)
      .required_attribute<DType>("to")
      .trait(Trait::kMakesCodes)
      .overload("frit.CastStrings", casts_one_of<kStringType>)
      .overload("frit.CastNarrow", casts_one_of<kNarrowTypes>)
      // The attributes saturate and round_mode concern only 8-bit floats.
      .attribute("saturate", 1)
      .attribute("round_mode", "up")
      .shape([](Inference& call) { return Type{call.attribute<DType>("to"), call.shape(0)}; })
      .lower([](Element& e) { return cast(e.input(0), e.result().dtype); });
}

OpDef cast_like() {
  return OpDef("CastLike", "Converts to the dtype of another tensor, whose data it does not read.")
      .input("input")
      .input("target_type", kAnyType)
      .output("output")
      .dtypes(kAnyType)
      .attribute("saturate", 1)
      .attribute("round_mode", "up")
      .decompose([](Expansion& x) {
        if (x.dtype(0) == x.dtype(1)) return x.input(0);
        Attributes attributes = x.node().attributes;
        attributes.emplace("to", x.dtype(1));
        return call("Cast", {x.input(0)}, attributes);
      });
}

}  // namespace

void add_arithmetic(Registry& registry) {
  registry.add(binary("Add", "A + B.", kNumericTypes).lower(instruction(Op::kAdd)));
  registry.add(binary("Sub", "A - B.", kNumericTypes).lower(instruction(Op::kSub)));
  registry.add(binary("Mul", "A * B.", kNumericTypes).lower(instruction(Op::kMul)));
  registry.add(binary("Div", "A / B. Integers round towards zero.", kNumericTypes).lower(divide));
  registry.add(mod());
  registry.add(pow());
  registry.add(variadic("Sum", "The sum of the inputs.", Op::kAdd));
  registry.add(mean());
  registry.add(variadic("Min", "The least of the inputs, or NaN if one is.", Op::kMin));
  registry.add(variadic("Max", "The greatest of the inputs, or NaN if one is.", Op::kMax));
  registry.add(unary("Neg", "-X.", kSignedTypes | kFloatTypes).lower(instruction(Op::kNeg)));
  registry.add(unary("Abs", "The magnitude.", kNumericTypes).lower(instruction(Op::kAbs)));
  registry.add(unary("Sign", "-1, 0 or 1, or NaN if X is.", kNumericTypes).lower(sign));
  registry.add(unary("Sqrt", "The square root.", kFloatTypes).lower(instruction(Op::kSqrt)));
  registry.add(unary("Exp", "e to the power X.", kFloatTypes).lower(instruction(Op::kExp)));
  registry.add(unary("Log", "The natural logarithm.", kFloatTypes).lower(instruction(Op::kLog)));
  registry.add(
      unary("Expm1", "exp(X) - 1, accurate near 0.", kFloatTypes).lower(instruction(Op::kExpm1)));
  registry.add(
      unary("Log1p", "log(1 + X), accurate near 0.", kFloatTypes).lower(instruction(Op::kLog1p)));
  registry.add(unary("Tanh", "The hyperbolic tangent.", kFloatTypes).lower(instruction(Op::kTanh)));
  registry.add(unary("Erf", "The error function.", kNumericTypes).lower(error_function));
  registry.add(unary("Sin", "The sine.", kFloatTypes).lower(instruction(Op::kSin)));
  registry.add(unary("Cos", "The cosine.", kFloatTypes).lower(instruction(Op::kCos)));
  registry.add(
      unary("Round", "Rounds, and a half to even.", kFloatTypes).lower(instruction(Op::kRound)));
  registry.add(unary("Floor", "Rounds down.", kFloatTypes).lower(instruction(Op::kFloor)));
  registry.add(unary("Ceil", "Rounds up.", kFloatTypes).lower(instruction(Op::kCeil)));
  registry.add(unary("Reciprocal", "1 / X.", kFloatTypes).lower([](Element& e) {
    const loop::Value x = e.input(0);
    return x.like(1) / x;
  }));
  registry.add(cast_op());
  registry.add(cast_like());
}

}  // namespace frit::ops
