// The coefficients are minimax fits for relative error, found by Lawson's reweighted least squares
// on the interval that each comment names. The coefficients are listed from the constant term up.
#include "codegen/math.h"

#include <array>
#include <cmath>
#include <numbers>

#include "base/ranges.h"

namespace frit::codegen {
namespace {

// (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2.
constexpr std::array kExp{0.499999934, 0.166665206, 0.0416683879, 0.0083687155, 0.00138146015};
// (log(1 + f) - f) / f^2 for 1 + f from sqrt(1/2) to sqrt(2).
constexpr std::array kLog{-0.499999883, 0.333333256,  -0.250015843, 0.200019821,  -0.166090648,
                          0.141816804,  -0.132429697, 0.129052457,  -0.0762278155};
// tanh(x) / x and erf(x) / x as ratios of polynomials in x^2, up to where a float32 rounds to 1.
constexpr double kTanhLimit = 9.02;
constexpr std::array kTanhAbove{0.999999979, 0.133797195, 0.00349403639, 2.05835092e-05,
                                1.33191065e-08};
constexpr std::array kTanhBelow{1.0, 0.467130348, 0.0258710803, 0.000328309574, 7.76203448e-07};
constexpr double kErfLimit = 3.92;
constexpr std::array kErfAbove{1.12837915,    0.190406995,    0.0527487968,
                               0.00376564065, 0.000284883428, 2.05008542e-06};
constexpr std::array kErfBelow{1.0,          0.502076547,   0.114109334,
                               0.0149692639, 0.00116254157, 3.80917326e-05};
// sin(r) / r as a polynomial in r^2, for |r| <= pi / 2.
constexpr std::array kSin{1.0, -0.1666665955, 0.008333066215, -0.0001980960046, 2.605774925e-06};
// (atan(t) - t) / t^3 as a polynomial in t^2, for |t| <= 1.
constexpr std::array kAtan{-0.333331527,  0.199937728,  -0.14211055,   0.106660032,
                           -0.0755221087, 0.0432118174, -0.0163678995, 0.00292068464};

// ln(2) in two parts. The first part has so few bits that its product with any exponent is exact.
constexpr double kLn2High = 0.693145751953125;
constexpr double kLn2Low = std::numbers::ln2 - kLn2High;

// Pi in two parts. The first part has 27 bits, so that in float64 its product with any number of
// quarter turns in an angle below the limit is exact.
constexpr double kPiHigh = 0x1.921fb54p1;
constexpr double kPiLow = 1.984187159361081e-09;
constexpr double kAngleLimit = 0x1p24;

constexpr int kFractionBits = 23;
constexpr int kExponentBias = 127;

Value multiply_add(Value a, Value b, Value c) { return a.emitter->multiply_add(a, b, c); }

Value polynomial(Value x, std::span<const double> coefficients) {
  Value sum = x.like(coefficients.back());
  for (int i = count_of(coefficients) - 2; i >= 0; --i)
    sum = multiply_add(sum, x, x.like(coefficients[i]));
  return sum;
}

// NaN stays NaN.
Value clamp(Value x, double limit) { return greater(x.like(-limit), lesser(x.like(limit), x)); }

// An odd function that rises to 1. From `limit` on, x itself stands in for the ratio, so that the
// clamp gives exactly 1 there.
Value saturating(Value x, double limit, std::span<const double> above,
                 std::span<const double> below) {
  const Value square = x * x;
  const Value ratio = x * polynomial(square, above) / polynomial(square, below);
  return clamp(select(square < x.like(limit * limit), ratio, x), 1);
}

Value call(std::string_view function, Value x) { return x.emitter->call(function, std::array{x}); }

// sin(x + phase * pi) is (-1)^n * sin(r), where n is the integer nearest to x / pi + phase. This
// function works in float64, because near a zero the subtraction that gives r cancels up to 50
// bits.
Value shifted_sine(Value x, double phase) {
  Emitter& e = *x.emitter;
  const Value rounder = x.like(0x1.8p52);
  const Value shifted = multiply_add(x, x.like(std::numbers::inv_pi), x.like(phase)) + rounder;
  const Value turns = (shifted - rounder) - x.like(phase);
  const Value r = multiply_add(turns, x.like(-kPiLow), multiply_add(turns, x.like(-kPiHigh), x));
  const Value sine = e.bitcast(r * polynomial(r * r, kSin), DType::kInt64);
  return e.bitcast(sine ^ (e.bitcast(shifted, DType::kInt64) << 63), DType::kFloat64);
}

// A huge angle needs some 200 bits of pi, and is rare, so such an angle is left to the library's
// `function`. Only the lane with the huge angle takes the library's answer: no lane's result may
// depend on the neighbouring lanes.
Value sinusoid(std::string_view function, Value x, double phase) {
  if (x.dtype == DType::kFloat64) return call(function, x);
  Emitter& e = *x.emitter;
  const Value wide = e.convert(x, DType::kFloat64);
  const Value usual = e.convert(shifted_sine(wide, phase), x.dtype);
  const Value is_huge = x.like(kAngleLimit) < e.unary(Unary::kAbs, x);
  const Variable result = e.variable(usual);
  e.branch(e.any(is_huge), [&] {
    e.set(result, select(is_huge, e.convert(call(function, wide), x.dtype), usual));
  });
  return e.get(result);
}

// exp(x) as 2^n * exp(r), where n is the integer nearest to x / ln(2).
struct Exponential {
  Value n;  // in the low bits of an int32
  Value real_n;
  Value r;
};

Exponential split_exponential(Value x) {
  // Adding 1.5 * 2^23 rounds to an integer, and leaves the integer in the low bits.
  const Value rounder = x.like(0x1.8p23);
  const Value shifted = multiply_add(x, x.like(std::numbers::log2e), rounder);
  const Value n = shifted - rounder;
  const Value r = multiply_add(n, x.like(-kLn2Low), multiply_add(n, x.like(-kLn2High), x));
  return {x.emitter->bitcast(shifted, DType::kInt32), n, r};
}

// `exponent` is already in the place where a float32 has its exponent.
Value scaled(Value value, Value exponent) {
  Emitter& e = *value.emitter;
  return e.bitcast(e.bitcast(value, DType::kInt32) + exponent, DType::kFloat32);
}

}  // namespace

Value emit_exp(Value x) {
  if (x.dtype == DType::kFloat64) return call("exp", x);
  // Masked attention scores come here by the thousand. Such scores skip the arithmetic that would
  // underflow, which some CPUs do very slowly.
  const Value vanishes = x < x.like(-104);
  const auto [n, real_n, r] = split_exponential(select(vanishes, x.like(0), lesser(x.like(89), x)));
  const Value one = x.like(1);
  const Value power = multiply_add(multiply_add(polynomial(r, kExp), r, one), r, one);
  if (const std::optional<Value> result = x.emitter->scale(power, real_n)) {
    return select(vanishes, x.like(0), *result);
  }
  // 2^n may be no float, so it is applied in two halves.
  const Value half = (n >> 1) << kFractionBits;
  const Value rest = (n << kFractionBits) - half;
  return select(vanishes, x.like(0), power * scaled(one, half) * scaled(one, rest));
}

// The result is 2^n * excess + (2^n - 1), which is worked out at half its size because 2^128 is no
// float.
Value emit_expm1(Value x) {
  if (x.dtype == DType::kFloat64) return call("expm1", x);
  const auto [n, real_n, r] = split_exponential(greater(x.like(-30), lesser(x.like(89), x)));
  const Value excess = multiply_add(r * r, polynomial(r, kExp), r);
  const Value power = scaled(x.like(0.5), n << kFractionBits);
  const Value half = multiply_add(power, excess, power - x.like(0.5));
  return select(x.emitter->unary(Unary::kAbs, x) < x.like(0x1p-25), x, half + half);
}

// x is 2^n * (1 + f), where 1 + f lies between sqrt(1/2) and sqrt(2).
Value emit_log(Value x) {
  if (x.dtype == DType::kFloat64) return call("log", x);
  Emitter& e = *x.emitter;
  const Value is_subnormal = x < x.like(std::ldexp(1, 1 - kExponentBias));
  const Value normal = select(is_subnormal, x * x.like(std::ldexp(1, kFractionBits)), x);
  const Value bits = e.bitcast(normal, DType::kInt32);
  const Value exponent =
      (bits - e.bitcast(x.like(1 / std::numbers::sqrt2), DType::kInt32)) >> kFractionBits;
  const Value f = e.bitcast(bits - (exponent << kFractionBits), DType::kFloat32) - x.like(1);
  const Value n =
      e.convert(exponent, DType::kFloat32) - select(is_subnormal, x.like(kFractionBits), x.like(0));

  const Value small = multiply_add(n, x.like(kLn2Low), f * f * polynomial(f, kLog)) + f;
  const Value finite = select(x < x.like(INFINITY), multiply_add(n, x.like(kLn2High), small), x);
  return select(x <= x.like(0), select(x < x.like(0), x.like(NAN), x.like(-INFINITY)), finite);
}

// What rounding 1 + x loses is known exactly, and comes back times the logarithm's slope there.
Value emit_log1p(Value x) {
  if (x.dtype == DType::kFloat64) return call("log1p", x);
  const Value sum = x + x.like(1);
  const Value correction = (x - (sum - x.like(1))) / sum;
  // The correction is NaN where the logarithm is infinite.
  const Value corrected =
      emit_log(sum) + select(equal(correction, correction), correction, x.like(0));
  return select(equal(sum, x.like(1)), x, corrected);
}

Value emit_tanh(Value x) {
  if (x.dtype == DType::kFloat64) return call("tanh", x);
  return saturating(x, kTanhLimit, kTanhAbove, kTanhBelow);
}

Value emit_erf(Value x) {
  if (x.dtype == DType::kFloat64) return call("erf", x);
  return saturating(x, kErfLimit, kErfAbove, kErfBelow);
}

Value emit_sin(Value x) { return sinusoid("sin", x, 0); }

Value emit_cos(Value x) { return sinusoid("cos", x, 0.5); }

// Beyond 1, atan(x) is a quarter turn less atan(1 / x).
Value emit_atan(Value x) {
  if (x.dtype == DType::kFloat64) return call("atan", x);
  const Value is_steep = x.like(1) < x.emitter->unary(Unary::kAbs, x);
  const Value t = select(is_steep, x.like(1) / x, x);
  const Value square = t * t;
  const Value angle = t * multiply_add(square, polynomial(square, kAtan), x.like(1));
  const Value quarter =
      select(x < x.like(0), x.like(-std::numbers::pi / 2), x.like(std::numbers::pi / 2));
  return select(is_steep, quarter - angle, angle);
}

Value emit_pow(Value base, Value exponent) {
  return base.emitter->call(base.dtype == DType::kFloat64 ? "pow" : "powf",
                            std::array{base, exponent});
}

Value emit_fmod(Value dividend, Value divisor) {
  return dividend.emitter->call(dividend.dtype == DType::kFloat64 ? "fmod" : "fmodf",
                                std::array{dividend, divisor});
}

}  // namespace frit::codegen
