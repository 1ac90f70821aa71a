// Operators that make a tensor from sizes and read no data.
#include <algorithm>
#include <cmath>

#include "ops/common.h"

namespace frit::ops {
namespace {

OpDef shape_op() {
  return OpDef("Shape", "The sizes of the axes from start up to end.")
      .input("data")
      .output("shape")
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
      .decompose([](Expansion& x) {
        return x.builder().known(DType::kInt64, {}, {sym::product(x.shape(0))});
      });
}

OpDef constant_of_shape() {
  return OpDef("ConstantOfShape", "A tensor filled with one value, by default float32 zero.")
      .input("input", kInt64Type)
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

OpDef iota() {
  return OpDef("frit.Iota", "The int64 vector 0, 1, 2, ...")
      .output("output")
      .required_attribute<Shape>("shape")
      .shape([](Inference& call) { return Type{DType::kInt64, call.attribute<Shape>("shape")}; })
      .lower([](Element& e) { return e.builder().index(e.index()[0]); });
}

Expr integer_range_length(const Expansion& x) {
  const int64_t delta = x.integers(2)[0];
  if (delta == 0) x.invalid("has a delta of 0");
  const int64_t sign = delta > 0 ? 1 : -1;
  const Expr span = (x.contents(1)[0] - x.contents(0)[0]) * sign;
  return sym::ceil_div(sym::max(span, 0), Expr(delta) * sign);
}

Expr float_range_length(const Expansion& x) {
  const auto number = [&](int operand) {
    if (!x.value(operand).constant) x.unsupported("has float inputs that are not constants");
    return x.value(operand).constant->element(0).real();
  };
  const double span = Scalar::from_real(x.dtype(0), number(1) - number(0)).real();
  const double length = std::ceil(span / number(2));
  if (!std::isfinite(length) || length > sym::kMaxSize) x.invalid("has no end");
  return static_cast<int64_t>(std::max(length, 0.0));
}

OpDef range() {
  return OpDef("Range", "start, start + delta, ... up to but without limit.")
      .input("start")
      .input("limit")
      .input("delta")
      .output("output")
      .dtypes({DType::kInt16, DType::kInt32, DType::kInt64, DType::kFloat32, DType::kFloat64})
      .decompose([](Expansion& x) {
        const Handle start = scalar_input(x, 0);
        scalar_input(x, 1);
        const Handle delta = scalar_input(x, 2);
        const Expr length = is_float(x.dtype(0)) ? float_range_length(x) : integer_range_length(x);
        const Handle steps = x.builder().call("frit.Iota", {}, {{"shape", Shape{length}}});
        return start + (cast(steps, x.dtype(0)) * delta);
      });
}

}  // namespace

void add_generators(Registry& registry) {
  registry.add(shape_op());
  registry.add(size_op());
  registry.add(constant_of_shape());
  registry.add(iota());
  registry.add(range());
}

}  // namespace frit::ops
