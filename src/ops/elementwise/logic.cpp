// Comparisons, and operators on bools.
#include <cmath>

#include "ops/elementwise/narrow.h"

namespace frit::ops {
namespace {

Type broadcast_to_bool(const Inference& call) { return {DType::kBool, broadcast_shape(call)}; }

OpDef comparison(std::string name, std::string summary, DTypeSet dtypes, Op op) {
  return binary(std::move(name), std::move(summary), dtypes)
      .shape(broadcast_to_bool)
      .lower([op](Element& e) {
        const loop::Value a = exact_input(e, 0);
        return apply(op, a, exact_input(e, 1));
      });
}

// The comparison `mirror` with its operands swapped.
OpDef mirrored(std::string name, std::string summary, std::string_view mirror) {
  return OpDef(std::move(name), std::move(summary))
      .input("A")
      .input("B")
      .output("C")
      .dtypes(kNumericTypes)
      .decompose([mirror](Expansion& x) { return call(mirror, {x.input(1), x.input(0)}); });
}

OpDef is_nan() {
  return unary("IsNaN", "Whether X is NaN.", kFloatTypes | kFloat8Types)
      .shape(broadcast_to_bool)
      .lower([](Element& e) {
        const loop::Value x = is_narrow(e.dtype(0)) ? exact_input(e, 0) : e.input(0);
        return !equal(x, x);
      });
}

OpDef is_inf() {
  return unary("IsInf", "Whether X is an infinity, of a sign that is to be detected.",
               kFloatTypes | kFloat8Types)
      .attribute("detect_negative", 1)
      .attribute("detect_positive", 1)
      .shape(broadcast_to_bool)
      .lower([](Element& e) {
        const loop::Value x = exact_input(e, 0);
        loop::Value found = e.builder().literal(Scalar::from_integer(DType::kBool, 0));
        if (e.flag("detect_negative")) found = equal(x, x.like(-INFINITY));
        if (e.flag("detect_positive")) found = found | equal(x, x.like(INFINITY));
        return found;
      });
}

OpDef exclusive_or() {
  return binary("Xor", "Whether exactly one of A and B is true.", kBoolType).lower([](Element& e) {
    const loop::Value a = e.input(0);
    return !equal(a, e.input(1));
  });
}

OpDef where() {
  return OpDef("Where", "X where the condition holds, and Y elsewhere.")
      .input("condition", kBoolType)
      .input("X")
      .input("Y")
      .output("output")
      .dtypes(kAnyType)
      .trait(Trait::kKeepsAxes)
      .trait(Trait::kElementwise)
      .shape(broadcast_operands)
      .lower([](Element& e) {
        const loop::Value condition = e.input(0);
        const loop::Value then = e.input(1);
        return select(condition, then, e.input(2));
      });
}

}  // namespace

void add_logic(Registry& registry) {
  registry.add(comparison("Equal", "A == B.", kAllTypes | kStringType, Op::kEqual));
  registry.add(comparison("Less", "A < B.", kNumericTypes, Op::kLess));
  registry.add(comparison("LessOrEqual", "A <= B.", kNumericTypes, Op::kLessEqual));
  registry.add(mirrored("Greater", "A > B.", "Less"));
  registry.add(mirrored("GreaterOrEqual", "A >= B.", "LessOrEqual"));
  registry.add(is_nan());
  registry.add(is_inf());
  registry.add(unary("Not", "Whether X is false.", kBoolType).lower(instruction(Op::kNot)));
  registry.add(binary("And", "Whether both are true.", kBoolType).lower(instruction(Op::kAnd)));
  registry.add(binary("Or", "Whether either is true.", kBoolType).lower(instruction(Op::kOr)));
  registry.add(exclusive_or());
  registry.add(where());
}

}  // namespace frit::ops
