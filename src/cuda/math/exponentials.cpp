// Exponentials, logarithms and the functions that rest on them, by Taylor series on short ranges.
#include <cmath>
#include <numbers>

#include "cuda/math/float64.h"

namespace frit::cuda::math {
namespace {

// ln(2) in two parts. The first has 32 bits, so that its product with any exponent is exact.
constexpr double kLn2High = 0x1.62e42feep-1;
constexpr double kLn2Low = 1.9082149292705877e-10;

// A number with twice a float64's digits.
struct Pair {
  Value high;
  Value low;
};

// The sum and its rounding error, where `a` is 0 or has the greater magnitude.
Pair exact_sum(Value a, Value b) {
  const Value sum = a + b;
  return {sum, b - (sum - a)};
}

Pair exact_product(Value a, Value b) {
  const Value product = a * b;
  return {product, fused(a, b, a.like(0) - product)};
}

// exp(x) as 2^n * (1 + excess).
struct Exponential {
  Value n;
  Value excess;
};

// Beyond the limit the result is 0 or infinite anyway. A NaN stays in the excess.
Exponential split_exponential(Pair x) {
  codegen::Emitter& e = *x.high.emitter;
  const Value limit = x.high.like(750);
  const Value high = greater(limit.like(-750), lesser(limit, x.high));
  const Value low = select(magnitude(x.high) < limit, x.low, limit.like(0));
  const Value n = e.unary(codegen::Unary::kRound, high * high.like(std::numbers::log2e));
  const Value r = fused(n, n.like(-kLn2High), high) + fused(n, n.like(-kLn2Low), low);
  const Value tail = series(r, 13, [](int term) { return inverse_factorial(term + 2); });
  return {e.convert(n, DType::kInt64), fused(r * r, tail, r)};
}

Value exp_of_pair(Pair x) {
  const auto [n, excess] = split_exponential(x);
  return times_power_of_two(excess + excess.like(1), n);
}

// A positive, finite x is 2^n * m, with m between sqrt(1/2) and sqrt(2). Then log(m) is
// 2 * (s + s^3 / 3 + s^5 / 5 + ...) for s = (m - 1) / (m + 1). A power multiplies the error by up
// to 2,000, so the first two terms are pairs.
Pair log_as_pair(Value x) {
  codegen::Emitter& e = *x.emitter;
  const Value one = x.like(1);
  const Value is_subnormal = x < x.like(std::ldexp(1, 1 - kExponentBias));
  const Value bits = bits_of(select(is_subnormal, x * x.like(0x1p54), x));
  const Value exponent = (bits - bits_of(x.like(1 / std::numbers::sqrt2))) >> kFractionBits;
  const Value f = from_bits(bits - (exponent << kFractionBits)) - one;
  const Value n = e.convert(exponent, x.dtype) - select(is_subnormal, x.like(54), x.like(0));

  const Pair below = exact_sum(x.like(2), f);
  const Value s = f / below.high;
  const Value minus_s = x.like(0) - s;
  const Value s_low = fused(minus_s, below.low, fused(minus_s, below.high, f)) / below.high;
  const Pair square = exact_product(s, s);
  const Pair cube = exact_product(square.high, s);
  const Value third = cube.high / x.like(3);
  const Value third_low =
      (fused(third, x.like(-3), cube.high) + fused(square.low, s, cube.low)) / x.like(3);
  const Value tail = series(square.high, 11, [](int term) { return 1.0 / ((2 * term) + 5); });
  const Pair half = exact_sum(s, third);
  const Value half_low =
      half.low + fused(s_low, square.high, s_low) + fused(cube.high * square.high, tail, third_low);

  const Pair whole = exact_sum(n * x.like(kLn2High), half.high + half.high);
  return exact_sum(whole.high, whole.low + fused(n, x.like(kLn2Low), half_low + half_low));
}

// The logarithm where x is not positive and finite, and `usual` elsewhere.
Value log_at_limits(Value x, Value usual) {
  const Value zero = x.like(0);
  const Value positive = select(x < x.like(INFINITY), usual, x);
  return select(x <= zero, select(x < zero, x.like(NAN), x.like(-INFINITY)), positive);
}

}  // namespace

Value exp(Value x) { return exp_of_pair({x, x.like(0)}); }

// 2^n * (excess + 1 - 2^-n), whose parts are exact wherever they could cancel.
Value expm1(Value x) {
  const auto [n, excess] = split_exponential({greater(x.like(-40), x), x.like(0)});
  const Value step = x.like(1) - times_power_of_two(x.like(1), n.like(0) - n);
  return select(equal(x, x.like(0)), x, times_power_of_two(excess + step, n));
}

Value log(Value x) { return log_at_limits(x, log_as_pair(x).high); }

// What rounding 1 + x loses is known exactly, and comes back times the logarithm's slope there.
Value log1p(Value x) {
  const Value sum = x + x.like(1);
  const auto [high, low] = log_as_pair(sum);
  const Value corrected = high + (low + ((x - (sum - x.like(1))) / sum));
  return select(equal(sum, x.like(1)), x, log_at_limits(sum, corrected));
}

Value pow(Value base, Value exponent) {
  const Value zero = base.like(0);
  const Value one = base.like(1);
  const Value size = magnitude(base);
  const Pair logarithm = log_as_pair(size);
  const Pair product = exact_product(log_at_limits(size, logarithm.high), exponent);
  const Value power = exp_of_pair({product.high, fused(logarithm.low, exponent, product.low)});

  const auto is_whole = [](Value x) {
    return equal(x.emitter->unary(codegen::Unary::kFloor, x), x);
  };
  const Value is_odd = is_whole(exponent) & !is_whole(exponent * base.like(0.5));
  const Value is_complex = (base < zero) & (size < base.like(INFINITY)) & !is_whole(exponent);
  const Value is_one = equal(exponent, zero) | equal(base, one) |
                       (equal(size, one) & equal(magnitude(exponent), base.like(INFINITY)));
  const Value usual = select(is_odd, times_sign(power, base), power);
  return select(is_one, one, select(is_complex, base.like(NAN), usual));
}

Value tanh(Value x) {
  const Value grown = expm1(lesser(x.like(40), magnitude(x + x)));
  return times_sign(grown / (grown + x.like(2)), x);
}

// erf(x) is 2 / sqrt(pi) * exp(-x^2) * x * (1 + z / 3 * (1 + z / 5 * (...))) for z = 2 x^2. All the
// terms are positive, so nothing cancels. Both factors take the rounded x^2, whose error they undo
// for each other but for a factor of x. From 6 on, the result rounds to 1.
Value erf(Value x) {
  codegen::Emitter& e = *x.emitter;
  const Value one = x.like(1);
  const Value size = lesser(x.like(6), magnitude(x));
  const Value square = size * size;
  const Value terms = e.convert(size * x.like(15), DType::kInt64) + e.integer(12);
  const codegen::Variable sum = e.variable(one);
  e.loop(e.integer(0), terms, [&](Value step) {
    const Value below = e.convert(terms - step, x.dtype) + x.like(0.5);
    e.set(sum, fused(e.get(sum), square / below, one));
  });
  const Value area =
      x.like(2 * std::numbers::inv_sqrtpi) * exp(x.like(0) - square) * e.get(sum) * size;
  return times_sign(select(x.like(6) <= size, one, lesser(one, area)), x);
}

}  // namespace frit::cuda::math
