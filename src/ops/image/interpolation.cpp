#include "ops/image/interpolation.h"

#include <fmt/ranges.h>

namespace frit::ops {

loop::Value Interpolation::weight(loop::Value distance) const {
  const loop::Value one = distance.like(1);
  if (!is_cubic) return one - distance;
  // Both pieces have a root at 1, and the outer piece has a double root at 2.
  const loop::Value slope = (distance * distance.like(coefficient + 2)) - one;
  const loop::Value inner = (slope * distance) - one;
  const loop::Value beyond = distance - distance.like(2);
  const loop::Value square = beyond * beyond;
  const loop::Value outer = square * distance.like(coefficient);
  const loop::Value piece = select(distance <= one, inner, outer);
  return piece * (distance - one);
}

// AVX2 casts to int64 one lane at a time. But a whole number that is added to 2^52 lies in the low
// bits of the sum, and no size is larger than 2^52.
Expr nearest_inside(loop::Value position, const Expr& size) {
  loop::Builder& builder = *position.builder;
  const loop::Value wide = cast(position, DType::kFloat64);
  const loop::Value last = cast(builder.index(size - 1), DType::kFloat64);
  const loop::Value zero = wide.like(0);
  const loop::Value below = select(last < wide, last, wide);
  const loop::Value inside = select(zero < below, below, zero);
  const loop::Value carrier = wide.like(0x1p52);
  const loop::Value bits = bit_cast(inside + carrier, DType::kInt64);
  return builder.bind(bits - bit_cast(carrier, DType::kInt64), size);
}

DType interpolation_type(DType dtype) {
  const bool fits = is_float(dtype) ? dtype != DType::kFloat64 : dtype_size(dtype) <= 2;
  return fits ? DType::kFloat32 : DType::kFloat64;
}

Handle from_interpolated(Handle x, DType dtype) {
  if (dtype == DType::kBool) return call("Greater", {x, x.like(0.5)});
  return cast(is_float(dtype) ? x : call("Round", {x}), dtype);
}

}  // namespace frit::ops
