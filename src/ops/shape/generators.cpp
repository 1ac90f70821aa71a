// Operators that make a tensor from sizes and read no data.
#include <algorithm>

#include "ops/reduce/moments.h"

namespace frit::ops {
namespace {

OpDef shape_op() {
  return OpDef("Shape", "The sizes of the axes from start up to end.")
      .input("data")
      .output("shape")
      .dtypes(kAnyType)
      .attribute("start", 0)
      .attribute("end", INT64_MAX)
      .decompose([](Expansion& x) {
        const auto position = [&](std::string_view name) {
          const int64_t given = x.integer(name);
          return std::clamp<int64_t>(given < 0 ? given + x.rank(0) : given, 0, x.rank(0));
        };
        const int64_t start = position("start");
        const int64_t end = std::max(start, position("end"));
        const Shape shape = x.shape(0);
        return x.builder().known(DType::kInt64, {end - start},
                                 {shape.begin() + start, shape.begin() + end});
      });
}

OpDef size_op() {
  return OpDef("Size", "The number of elements.")
      .input("data")
      .output("size")
      .dtypes(kAnyType)
      .decompose([](Expansion& x) {
        return x.builder().known(DType::kInt64, {}, {sym::product(x.shape(0))});
      });
}

OpDef constant_of_shape() {
  return OpDef("ConstantOfShape", "A tensor filled with one value, by default float32 zero.")
      .input("input", kInt64Type)
      .giving_sizes()
      .output("output")
      .optional_attribute<ConstantPtr>("value")
      .decompose([](Expansion& x) {
        Scalar fill = Scalar::from_real(DType::kFloat32, 0);
        if (x.has_attribute("value")) {
          const Constant& given = *x.attribute<ConstantPtr>("value");
          if (given.size() != 1) x.invalid("needs a value with one element");
          fill = given.element(0);
        }
        return call("Expand", {x.builder().scalar(fill), x.input(0)});
      });
}

OpDef ones_like() {
  return OpDef("frit.OnesLike", "Ones of the shape and dtype of x, whose data it does not read.")
      .input("x")
      .output("y")
      .trait(Trait::kPublished)
      .decompose([](Expansion& x) { return expand(x.input(0).like(1), x.shape(0)); });
}

OpDef iota_primitive() {
  return OpDef("frit.Iota", "The int64 vector 0, 1, 2, ...")
      .output("output")
      .required_attribute<Shape>("shape")
      .shape([](Inference& call) { return Type{DType::kInt64, call.attribute<Shape>("shape")}; })
      .lower([](Element& e) { return e.builder().index(e.index()[0]); });
}

// Where sizes alone give the length, the length stays an expression that proofs can look into.
std::optional<Expr> known_range_length(const Expansion& x) {
  const bool is_known = x.value(0).is_known() && x.value(1).is_known() && x.value(2).constant;
  if (!is_known || is_float(x.dtype(0))) return std::nullopt;
  const int64_t delta = x.integers(2)[0];
  if (delta == 0) x.invalid("has a delta of 0");
  const int64_t sign = delta > 0 ? 1 : -1;
  const Expr span = (x.contents(1)[0] - x.contents(0)[0]) * sign;
  return sym::ceil_div(sym::max(span, 0), Expr(delta) * sign);
}

// The length is computed in uint64, which holds the distance between any two int64s.
loop::Value integer_range_length(loop::Value start, loop::Value limit, loop::Value delta) {
  const loop::Value rises = delta.like(0) < delta;
  const loop::Value low = select(rises, start, limit);
  const loop::Value high = select(rises, limit, start);
  const loop::Value span = cast(high - low, DType::kUInt64);
  const loop::Value one = span.like(1);
  const loop::Value length = ((span - one) / cast(apply(Op::kAbs, delta), DType::kUInt64)) + one;
  return cast(select(low < high, length, span.like(0)), DType::kFloat64);
}

Expr computed_range_length(const Expansion& x) {
  const auto operand = [&](int position) {
    const loop::Value given = x.formulas(position)[0];
    return is_float(x.dtype(0)) ? given : cast(given, DType::kInt64);
  };
  const loop::Value start = operand(0);
  const loop::Value limit = operand(1);
  const loop::Value delta = operand(2);
  x.require(!equal(delta, delta.like(0)), "a delta other than 0");
  const loop::Value length =
      is_float(x.dtype(0))
          ? apply(Op::kCeil, cast(limit - start, DType::kFloat64) / cast(delta, DType::kFloat64))
          : integer_range_length(start, limit, delta);
  x.require(length <= length.like(sym::kMaxSize), "an end that it can reach");
  return x.builder().formulas().size(cast(apply(Op::kMax, length, length.like(0)), DType::kInt64));
}

OpDef range() {
  return OpDef("Range", "start, start + delta, ... up to but without limit.")
      .input("start")
      .giving_sizes()
      .input("limit")
      .giving_sizes()
      .input("delta")
      .giving_sizes()
      .output("output")
      .dtypes(kFloatTypes | kIndexTypes | DTypeSet{DType::kInt16})
      .attribute("stash_type", 1)
      .decompose([](Expansion& x) {
        const DType type = is_16_bit_float(x.dtype(0)) ? compute_type(stash_type(x)) : x.dtype(0);
        const Handle start = cast(scalar_input(x, 0), type);
        one_element_input(x, 1);
        const Handle delta = cast(scalar_input(x, 2), type);
        const std::optional<Expr> known = known_range_length(x);
        const Expr length = known ? *known : computed_range_length(x);
        const Handle steps = iota(x.builder(), length);
        return cast(start + (cast(steps, type) * delta), x.dtype(0));
      });
}

}  // namespace

void add_generators(Registry& registry) {
  registry.add(shape_op());
  registry.add(size_op());
  registry.add(constant_of_shape());
  registry.add(ones_like());
  registry.add(iota_primitive());
  registry.add(range());
}

}  // namespace frit::ops
