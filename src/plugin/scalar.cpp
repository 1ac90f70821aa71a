// The bodies of op::Scalar and its arithmetic.
#include "plugin/writer.h"

namespace frit::op {
namespace {

using detail::Access;
using detail::make_scalar;
using detail::Mistake;
using detail::Writer;
using loop::Op;

// The dtypes that an instruction is defined on.
struct Domain {
  DTypeSet dtypes;
  std::string_view name;
};

constexpr Domain kNumbers{frit::kNumericTypes, "integers or floats"};
constexpr Domain kFloats{frit::kFloatTypes, "floats"};
constexpr Domain kBools{kBoolType, "bools"};
constexpr Domain kAnything{frit::kAllTypes, "anything"};

bool is_plain(const Scalar& scalar) { return Access::state(scalar)->is_plain; }

detail::Scope scope_of(const Scalar& a, const Scalar& b) {
  return detail::common_scope(Access::state(a)->scope, Access::state(b)->scope);
}

Scalar literal(frit::Scalar number, bool takes_dtype) {
  return make_scalar({.dtype = number.dtype(),
                      .is_plain = takes_dtype,
                      .literal = number,
                      .write = [number](Writer& out) { return out.builder().literal(number); }});
}

Scalar converted(const Scalar& a, DType dtype, bool stays_plain) {
  return make_scalar({.dtype = compute_type(dtype),
                      .is_plain = stays_plain,
                      .scope = Access::state(a)->scope,
                      .write = [=](Writer& out) { return loop::cast(out.write(a), dtype); }});
}

// Whether a number's dtype is int64 or float64 depends on how a caller spells the number, so the
// dtype must not change what is computed from the number.
Scalar plain_as_real(const Scalar& a) {
  return is_plain(a) ? converted(a, DType::kFloat64, true) : a;
}

std::pair<Scalar, Scalar> matched(const Scalar& a, const Scalar& b, std::string_view use) {
  if (is_plain(a) && is_plain(b)) {
    return a.dtype() == b.dtype() ? std::pair(a, b) : std::pair(plain_as_real(a), plain_as_real(b));
  }
  std::pair both(detail::adapted(a, b.dtype()), detail::adapted(b, a.dtype()));
  if (both.first.dtype() != both.second.dtype()) {
    fail<Mistake>("mixes {} and {} in {}: cast one of them", dtype_name(a.dtype()),
                  dtype_name(b.dtype()), use);
  }
  return both;
}

void need(const Domain& domain, const Scalar& a, std::string_view use) {
  if (domain.dtypes.contains(a.dtype())) return;
  fail<Mistake>("passes {} to {}, which takes {}", dtype_name(a.dtype()), use, domain.name);
}

Scalar unary(Op op, const Domain& domain, const Scalar& a) {
  need(domain, a, op_name(op));
  return make_scalar({.dtype = a.dtype(),
                      .is_plain = is_plain(a),
                      .scope = Access::state(a)->scope,
                      .write = [=](Writer& out) { return apply(op, out.write(a)); }});
}

Scalar real_function(Op op, const Scalar& a) { return unary(op, kFloats, plain_as_real(a)); }

Scalar binary(Op op, const Domain& domain, const Scalar& a, const Scalar& b) {
  const std::pair both = matched(a, b, op_name(op));
  need(domain, both.first, op_name(op));
  const auto write = [=](Writer& out) {
    const loop::Value left = out.write(both.first);
    const loop::Value right = out.write(both.second);
    if (op == Op::kDiv && !is_float(right.type())) {
      out.element().check(!equal(right, right.like(0)), "divides an integer by zero");
    }
    return apply(op, left, right);
  };
  return make_scalar({.dtype = is_comparison(op) ? DType::kBool : both.first.dtype(),
                      .is_plain = is_plain(both.first) && !is_comparison(op),
                      .scope = scope_of(a, b),
                      .write = write});
}

Scalar real_if_plain(Op op, const Domain& domain, const Scalar& a, const Scalar& b) {
  return binary(op, domain, is_plain(b) ? plain_as_real(a) : a, b);
}

}  // namespace

Scalar detail::make_scalar(ScalarState state) {
  return Access::scalar(std::make_shared<const ScalarState>(std::move(state)));
}

Scalar detail::adapted(const Scalar& scalar, DType dtype) {
  if (!is_plain(scalar)) return scalar;
  if (const std::optional<frit::Scalar> number = Access::state(scalar)->literal) {
    const frit::Scalar held = number->cast(dtype);
    if (!is_float(dtype) && held.real() != number->real()) {
      fail<Mistake>("needs {} as {}, which cannot hold it", number->to_string(), dtype_name(dtype));
    }
    return literal(held, false);
  }
  if (dtype == DType::kBool || (is_float(scalar.dtype()) && !is_float(dtype))) {
    fail<Mistake>("needs {} as {}: cast it", is_float(scalar.dtype()) ? "a real" : "an integer",
                  dtype_name(dtype));
  }
  return converted(scalar, dtype, false);
}

void detail::need_bool(const Scalar& scalar, std::string_view use) { need(kBools, scalar, use); }

Scalar Scalar::integer(int64_t number, bool is_bool) {
  return literal(frit::Scalar::from_integer(is_bool ? DType::kBool : DType::kInt64, number),
                 !is_bool);
}

Scalar Scalar::real(double number) {
  return literal(frit::Scalar::from_real(DType::kFloat64, number), true);
}

DType Scalar::dtype() const { return state_->dtype; }

Scalar operator-(const Scalar& a) { return unary(Op::kNeg, kNumbers, a); }
Scalar operator+(const Scalar& a, const Scalar& b) { return binary(Op::kAdd, kNumbers, a, b); }
Scalar operator-(const Scalar& a, const Scalar& b) { return binary(Op::kSub, kNumbers, a, b); }
Scalar operator*(const Scalar& a, const Scalar& b) { return binary(Op::kMul, kNumbers, a, b); }
Scalar operator/(const Scalar& a, const Scalar& b) {
  return real_if_plain(Op::kDiv, kNumbers, a, b);
}
Scalar abs(const Scalar& a) { return unary(Op::kAbs, kNumbers, a); }
Scalar min(const Scalar& a, const Scalar& b) { return binary(Op::kMin, kNumbers, a, b); }
Scalar max(const Scalar& a, const Scalar& b) { return binary(Op::kMax, kNumbers, a, b); }
Scalar operator<(const Scalar& a, const Scalar& b) { return binary(Op::kLess, kNumbers, a, b); }
Scalar operator<=(const Scalar& a, const Scalar& b) {
  return binary(Op::kLessEqual, kNumbers, a, b);
}

Scalar sqrt(const Scalar& a) { return real_function(Op::kSqrt, a); }
Scalar exp(const Scalar& a) { return real_function(Op::kExp, a); }
Scalar log(const Scalar& a) { return real_function(Op::kLog, a); }
Scalar tanh(const Scalar& a) { return real_function(Op::kTanh, a); }
Scalar erf(const Scalar& a) { return real_function(Op::kErf, a); }
Scalar sin(const Scalar& a) { return real_function(Op::kSin, a); }
Scalar cos(const Scalar& a) { return real_function(Op::kCos, a); }
Scalar round(const Scalar& a) { return real_function(Op::kRound, a); }
Scalar floor(const Scalar& a) { return real_function(Op::kFloor, a); }
Scalar ceil(const Scalar& a) { return real_function(Op::kCeil, a); }
Scalar pow(const Scalar& a, const Scalar& b) { return real_if_plain(Op::kPow, kFloats, a, b); }

Scalar operator!(const Scalar& a) { return unary(Op::kNot, kBools, a); }
Scalar operator&(const Scalar& a, const Scalar& b) { return binary(Op::kAnd, kBools, a, b); }
Scalar operator|(const Scalar& a, const Scalar& b) { return binary(Op::kOr, kBools, a, b); }

Scalar operator==(const Scalar& a, const Scalar& b) { return binary(Op::kEqual, kAnything, a, b); }

Scalar cast(const Scalar& a, DType dtype) { return converted(a, dtype, false); }

Scalar select(const Scalar& condition, const Scalar& then, const Scalar& otherwise) {
  detail::need_bool(condition, "the condition of select");
  const std::pair both = matched(then, otherwise, "select");
  const auto write = [=](Writer& out) {
    const loop::Value truth = out.write(condition);
    const loop::Value first = out.write(both.first);
    return loop::select(truth, first, out.write(both.second));
  };
  return make_scalar(
      {.dtype = both.first.dtype(),
       .is_plain = is_plain(both.first),
       .scope = detail::common_scope(scope_of(condition, then), scope_of(then, otherwise)),
       .write = write});
}

}  // namespace frit::op
