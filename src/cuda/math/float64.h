// The library's functions, and the small steps that they share. All floats here are float64s.
#pragma once

#include <functional>

#include "codegen/llvm/emitter.h"

namespace frit::cuda::math {

using codegen::Value;

inline constexpr int kFractionBits = 52;
inline constexpr int kExponentBias = 1023;

inline Value fused(Value a, Value b, Value c) { return a.emitter->multiply_add(a, b, c); }
inline Value magnitude(Value x) { return x.emitter->unary(codegen::Unary::kAbs, x); }
inline Value bits_of(Value x) { return x.emitter->bitcast(x, DType::kInt64); }
inline Value from_bits(Value bits) { return bits.emitter->bitcast(bits, DType::kFloat64); }
/// `x`, negated if the sign bit of `sign` is set.
inline Value times_sign(Value x, Value sign) {
  return from_bits(bits_of(x) ^ ((bits_of(sign) >> 63) << 63));
}

/// The sum of coefficient(n) * x^n for n below `terms`.
inline Value series(Value x, int terms, const std::function<double(int)>& coefficient) {
  Value sum = x.like(coefficient(terms - 1));
  for (int n = terms - 2; n >= 0; --n) sum = fused(sum, x, x.like(coefficient(n)));
  return sum;
}

inline double inverse_factorial(int n) {
  double factorial = 1;
  for (int factor = 2; factor <= n; ++factor) factorial *= factor;
  return 1 / factorial;
}

/// x * 2^exponent, in two halves because the power may be no float. The exponent is an int64.
inline Value times_power_of_two(Value x, Value exponent) {
  const auto power = [](Value n) {
    return from_bits((n + n.like(kExponentBias)) << kFractionBits);
  };
  const Value half = exponent >> 1;
  return x * power(half) * power(exponent - half);
}

// exponentials.cpp
Value exp(Value x);
Value expm1(Value x);
Value log(Value x);
Value log1p(Value x);
Value pow(Value base, Value exponent);
Value tanh(Value x);
Value erf(Value x);

// angles.cpp
Value sin(Value x);
Value cos(Value x);
Value atan(Value x);
Value fmod(Value dividend, Value divisor);

}  // namespace frit::cuda::math
