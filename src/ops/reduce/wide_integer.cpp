#include "ops/reduce/wide_integer.h"

namespace frit::ops {
namespace {

using loop::Value;

constexpr int kSaturatedPower = 124;

Value as_unsigned(Value x) { return cast(x, DType::kUInt64); }

WideInteger widened(Value low) { return {as_unsigned(low).like(0), as_unsigned(low)}; }

WideInteger negated_if(Value condition, const WideInteger& x) { return select(condition, -x, x); }

// A uint64 that is shifted by 64 or more is 0, and so is one whose amount has wrapped below 0.
WideInteger shifted_left(const WideInteger& x, Value amount) {
  const Value width = amount.like(64);
  return {(x.high << amount) | (x.low >> (width - amount)) | (x.low << (amount - width)),
          x.low << amount};
}

WideInteger shifted_right(const WideInteger& x, Value amount) {
  const Value width = amount.like(64);
  return {x.high >> amount,
          (x.low >> amount) | (x.high << (width - amount)) | (x.high >> (amount - width))};
}

}  // namespace

WideInteger WideInteger::product(Value a, Value b) {
  const Value x = as_unsigned(a);
  const Value y = as_unsigned(b);
  const Value half = x.like(32);
  const Value mask = x.like(UINT32_MAX);
  const Value middle = ((x >> half) * (y & mask)) + (((x & mask) * (y & mask)) >> half);
  const Value other = ((x & mask) * (y >> half)) + (middle & mask);
  const Value high = ((x >> half) * (y >> half)) + (middle >> half) + (other >> half);
  // As a uint64, a negative number is 2^64 too large.
  return {high - select(a < a.like(0), y, y.like(0)), x * y};
}

WideInteger WideInteger::scaled_up(Value exponent) const {
  const Value is_negative = cast(high, DType::kInt64) < exponent.like(0);
  const WideInteger size = negated_if(is_negative, *this);
  const auto within = [](Value amount, int most) {
    return as_unsigned(
        apply(loop::Op::kMin, apply(loop::Op::kMax, amount, amount.like(0)), amount.like(most)));
  };

  const Value down = within(-exponent, 127);
  const WideInteger quotient = shifted_right(size, down);
  const Value is_exact = size <= shifted_left(quotient, down);
  const WideInteger rounded = quotient + widened(!(is_exact | is_negative));

  const Value up = within(exponent, kSaturatedPower);
  const WideInteger most = shifted_left(widened(low.like(1)), up.like(kSaturatedPower) - up);
  return negated_if(is_negative, shifted_left(select(rounded <= most, rounded, most), up));
}

WideInteger operator-(const WideInteger& a) {
  return WideInteger{!a.high, !a.low} + widened(a.low.like(1));
}

WideInteger operator+(const WideInteger& a, const WideInteger& b) {
  const Value low = a.low + b.low;
  return {a.high + b.high + as_unsigned(low < a.low), low};
}

Value operator<=(const WideInteger& a, const WideInteger& b) {
  return (cast(a.high, DType::kInt64) < cast(b.high, DType::kInt64)) |
         (equal(a.high, b.high) & (a.low <= b.low));
}

WideInteger select(Value condition, const WideInteger& then, const WideInteger& otherwise) {
  return {select(condition, then.high, otherwise.high), select(condition, then.low, otherwise.low)};
}

}  // namespace frit::ops
