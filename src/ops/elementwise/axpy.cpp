
#include <cmath>

#include "ops/common.h"

namespace frit::ops {
namespace {

void check_alpha(const graph::Call& call) {
  const Scalar alpha = call.number_attribute("alpha");
  if (is_float(call.dtype(0)) || !is_float(alpha.dtype())) return;
  const double real = alpha.real();
  if (real == std::trunc(real) && real >= -0x1p63 && real < 0x1p63) return;
  call.invalid("needs an integral alpha within int64's range for " +
               std::string(dtype_name(call.dtype(0))) + " operands, not " + alpha.to_string());
}

loop::Value scaled_sum(Element& e) {
  const loop::Value x1 = e.input(0);
  const loop::Value x2 = e.input(1);
  const loop::Value given = e.input(2);
  // By way of int64, a real alpha wraps into a narrow integer, where a direct cast would saturate.
  const loop::Value alpha =
      cast(is_float(x1.type()) ? given : cast(given, DType::kInt64), x1.type());
  return x1.type() == DType::kBool ? x1 | (alpha & x2) : x1 + (alpha * x2);
}

}  // namespace

void add_axpy(Registry& registry) {
  // Axpy is a single primitive, so that nothing is rounded or stored between the product and the
  // sum.
  registry.add(
      OpDef("frit.ScaledSum", "x1 + alpha * x2, where alpha is a scalar operand.")
          .input("x1")
          .input("x2")
          .input("alpha", DTypeSet{DType::kInt64, DType::kFloat64})
          .output("y")
          .trait(Trait::kKeepsAxes)
          .shape([](Inference& call) { return Type{call.dtype(0), broadcast_shape(call)}; })
          .lower(scaled_sum));
  registry.add(OpDef("frit.Axpy", "x1 + alpha * x2, with broadcasting.")
                   .input("x1")
                   .input("x2")
                   .output("y")
                   .number("alpha", 1.0)
                   .trait(Trait::kPublished)
                   .check(check_alpha)
                   .decompose([](Expansion& x) {
                     return call("frit.ScaledSum", {x.input(0), x.input(1), x.number("alpha")});
                   }));
}

}  // namespace frit::ops
