// The circular and hyperbolic functions that the loop IR lacks, in terms of the functions that the
// IR has. Each formula is arranged so that nothing cancels, and nothing overflows unless the result
// does.
#include <numbers>

#include "ops/common.h"

namespace frit::ops {
namespace {

using loop::Value;

// From this x on, exp(-x) adds nothing to exp(x), which itself soon overflows a float32.
constexpr double kLargeExponent = 80;
// From this x on, x * x + 1 is x * x even in float64.
constexpr double kLargeRoot = 0x1p28;

Value square_root(Value x) { return apply(Op::kSqrt, x); }

// An odd function of x, from its value at |x|. Zeros keep their sign.
Value with_sign_of(Value x, Value magnitude) {
  const Value unless_negative = select(x.like(0) < x, magnitude, x);
  const Value is_negative = x < x.like(0);
  return select(is_negative, -magnitude, unless_negative);
}

Value tangent(Value x) {
  const Value sine = apply(Op::kSin, x);
  return sine / apply(Op::kCos, x);
}

Value arc_tangent(Value x) { return apply(Op::kAtan, x); }

Value arc_sine(Value x) {
  const Value below = x.like(1) - x;
  return arc_tangent(x / square_root(below * (x.like(1) + x)));
}

Value arc_cosine(Value x) {
  const Value below = x.like(1) - x;
  const Value half = arc_tangent(square_root(below / (x.like(1) + x)));
  return half + half;
}

// exp(x) / 2 is finite for a while after exp(x) is not, so a large x goes by way of exp(x / 2).
struct Halved {
  explicit Halved(Value x) {
    const Value magnitude = apply(Op::kAbs, x);
    is_large = x.like(kLargeExponent) < magnitude;
    exponent = select(is_large, magnitude * x.like(0.5), magnitude);
  }

  /// Half of `twice`, or for a large x, half the square of `root`.
  Value finish(Value twice, Value root) const {
    const Value half = root.like(0.5);
    const Value large = half * root * root;
    return select(is_large, large, half * twice);
  }

  Value is_large;
  Value exponent;
};

Value hyperbolic_sine(Value x) {
  const Halved halved(x);
  const Value excess = apply(Op::kExpm1, halved.exponent);
  const Value power = excess + x.like(1);
  return with_sign_of(x, halved.finish(excess + (excess / power), power));
}

Value hyperbolic_cosine(Value x) {
  const Halved halved(x);
  const Value power = apply(Op::kExp, halved.exponent);
  return halved.finish(power + (x.like(1) / power), power);
}

// log(1 + excess), where 1 + excess is x + sqrt(x * x +- 1). For a large x the result is log(x) +
// log(2).
Value area(Value x, Value excess) {
  const Value is_large = x.like(kLargeRoot) < x;
  const Value logarithm = apply(Op::kLog1p, select(is_large, x - x.like(1), excess));
  return select(is_large, logarithm + x.like(std::numbers::ln2), logarithm);
}

Value area_sine(Value x) {
  const Value magnitude = apply(Op::kAbs, x);
  const Value one = x.like(1);
  const Value square = x * x;
  const Value excess = magnitude + (square / (one + square_root(one + square)));
  return with_sign_of(x, area(magnitude, excess));
}

// Takes two separate square roots, so that every x below 1 gives NaN.
Value area_cosine(Value x) {
  const Value above = x - x.like(1);
  const Value root = square_root(above);
  return area(x, above + (root * square_root(x + x.like(1))));
}

Value area_tangent(Value x) {
  const Value magnitude = apply(Op::kAbs, x);
  const Value ratio = magnitude / (x.like(1) - magnitude);
  const Value twice = apply(Op::kLog1p, ratio + ratio);
  return with_sign_of(x, twice * x.like(0.5));
}

OpDef function(std::string name, std::string summary, Value (*formula)(Value)) {
  return OpDef(std::move(name), std::move(summary))
      .input("input")
      .output("output")
      .dtypes(kFloatTypes)
      .trait(Trait::kKeepsAxes)
      .trait(Trait::kElementwise)
      .shape(broadcast_operands)
      .lower([formula](Element& e) { return formula(e.input(0)); });
}

}  // namespace

void add_trigonometry(Registry& registry) {
  registry.add(function("Tan", "The tangent.", tangent));
  registry.add(function("Asin", "The inverse sine.", arc_sine));
  registry.add(function("Acos", "The inverse cosine.", arc_cosine));
  registry.add(function("Atan", "The inverse tangent.", arc_tangent));
  registry.add(function("Sinh", "The hyperbolic sine.", hyperbolic_sine));
  registry.add(function("Cosh", "The hyperbolic cosine.", hyperbolic_cosine));
  registry.add(function("Asinh", "The inverse hyperbolic sine.", area_sine));
  registry.add(function("Acosh", "The inverse hyperbolic cosine.", area_cosine));
  registry.add(function("Atanh", "The inverse hyperbolic tangent.", area_tangent));
}

}  // namespace frit::ops
