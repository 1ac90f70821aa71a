// The functions that take a remainder first: sin, cos and fmod. And atan.
#include <array>
#include <cmath>
#include <numbers>

#include "base/ranges.h"
#include "cuda/math/float64.h"

namespace frit::cuda::math {
namespace {

using codegen::Binary;

// The bits of 2 / pi. The binary point follows the first word.
constexpr std::array<uint64_t, 20> kTwoOverPi{0,
                                              0xa2f9836e4e441529,
                                              0xfc2757d1f534ddc0,
                                              0xdb6295993c439041,
                                              0xfe5163abdebbc561,
                                              0xb7246e3a424dd2e0,
                                              0x06492eea09d1921c,
                                              0xfe1deb1cb129a73e,
                                              0xe88235f52ebb4484,
                                              0xe99c7026b45f7e41,
                                              0x3991d639835339f4,
                                              0x9c845f8bbdf9283b,
                                              0x1ff897ffde05980f,
                                              0xef2f118b5a0a6d1f,
                                              0x6d367ecf27cb09b7,
                                              0x4f463f669e5fea2d,
                                              0x7527bac7ebe5f17b,
                                              0x3d0739f78a5292ea,
                                              0x6bfb5fb11f8d5d08,
                                              0x56033046fc7b6bab};

Value word(codegen::Emitter& e, uint64_t bits) {
  return e.constant(Scalar::from_integer(DType::kUInt64, static_cast<int64_t>(bits)));
}

// The magnitude of a finite number, as significand * 2^(exponent - 1075). Both are uint64s.
struct Fields {
  Value significand;
  Value exponent;
};

Fields fields_of(Value x) {
  const Value bits = x.emitter->bitcast(magnitude(x), DType::kUInt64);
  const Value exponent = greater(bits >> kFractionBits, bits.like(1));
  return {bits - ((exponent - bits.like(1)) << kFractionBits), exponent};
}

// The upper 64 bits of the product.
Value high_product(Value a, Value b) {
  const Value half = a.like(UINT32_MAX);
  const Value middle = ((a >> 32) * (b & half)) + (((a & half) * (b & half)) >> 32);
  const Value other = ((a & half) * (b >> 32)) + (middle & half);
  return ((a >> 32) * (b >> 32)) + (middle >> 32) + (other >> 32);
}

// The 64 bits of the table from position `first` on.
Value table_bits(Value first) {
  codegen::Emitter& e = *first.emitter;
  const auto entry = [&](int further) {
    Value found = word(e, 0);
    for (int i = further; i < count_of(kTwoOverPi); ++i) {
      found = select(equal(first >> 6, first.like(i - further)), word(e, kTwoOverPi[i]), found);
    }
    return found;
  };
  const Value shift = first & first.like(63);
  return e.binary(Binary::kShiftLeft, entry(0), shift) |
         e.binary(Binary::kShiftRight, entry(1) >> 1, first.like(63) - shift);
}

// An angle as whole quarter turns and a rest of at most an eighth of a turn.
struct Angle {
  Value quarters;
  Value rest;
};

// Payne and Hanek's method, for a magnitude of at least 1/2. The earlier bits of 2 / pi add only
// whole turns, so the significand is multiplied by just the next 192 bits. The product has the
// quarters in its top two bits. No float64 is within 2^-62 of a quarter turn, which leaves 64 good
// bits.
Angle reduce_angle(Value x) {
  codegen::Emitter& e = *x.emitter;
  const auto [significand, exponent] = fields_of(x);
  const Value first = exponent - exponent.like(kExponentBias + kFractionBits + 2 - 64);
  const Value middle = table_bits(first + first.like(64));
  const Value carried = high_product(significand, table_bits(first + first.like(128)));
  const Value low = (significand * middle) + carried;
  const Value high = (significand * table_bits(first)) + high_product(significand, middle) +
                     e.convert(low < carried, DType::kUInt64);

  const Value quarters = (high + high.like(0x1p61)) >> 62;
  const Value rest = e.bitcast(high - (quarters << 62), DType::kInt64);
  const auto real = [&](Value integer) { return e.convert(integer, DType::kFloat64); };
  const Value upper = fused(real(low >> 32), x.like(0x1p-32), real(rest));
  const Value fraction = fused(real(low & low.like(UINT32_MAX)), x.like(0x1p-64), upper);
  return {quarters, fraction * x.like(std::numbers::pi * 0x1p-63)};
}

// sin(|x| + phase quarter turns).
Value shifted_sine(Value x, int phase) {
  const Angle angle = reduce_angle(x);
  const Value is_small = magnitude(x) < x.like(std::numbers::pi / 4);
  const Value r = select(is_small, magnitude(x), angle.rest);
  const Value none = angle.quarters.like(0);
  const Value quarters = select(is_small, none, angle.quarters) + none.like(phase);
  const Value minus_square = x.like(0) - (r * r);
  const Value sine =
      r * series(minus_square, 9, [](int n) { return inverse_factorial((2 * n) + 1); });
  const Value cosine = series(minus_square, 10, [](int n) { return inverse_factorial(2 * n); });
  const Value value = select(equal(quarters & none.like(1), none), sine, cosine);
  return select(magnitude(x) < x.like(INFINITY), times_sign(value, from_bits(quarters << 62)),
                x.like(NAN));
}

}  // namespace

Value sin(Value x) { return times_sign(shifted_sine(x, 0), x); }

Value cos(Value x) { return shifted_sine(x, 1); }

// The angle is measured from the nearest of 0, an eighth of a turn and a quarter turn, which leaves
// a tangent below sqrt(2) - 1.
Value atan(Value x) {
  const Value one = x.like(1);
  const Value size = magnitude(x);
  const Value is_flat = size < x.like(std::numbers::sqrt2 - 1);
  const Value is_steep = x.like(std::numbers::sqrt2 + 1) < size;
  const Value t = select(
      is_flat, size, select(is_steep, x.like(-1), size - one) / select(is_steep, size, size + one));
  const Value origin =
      select(is_flat, x.like(0),
             select(is_steep, x.like(std::numbers::pi / 2), x.like(std::numbers::pi / 4)));
  const Value ratio = series(x.like(0) - (t * t), 21, [](int n) { return 1.0 / ((2 * n) + 1); });
  return times_sign(fused(t, ratio, origin), x);
}

// Long division of the significands, by the 11 bits at a time that a uint64 has to spare.
Value fmod(Value dividend, Value divisor) {
  codegen::Emitter& e = *dividend.emitter;
  const Fields above = fields_of(dividend);
  const Fields below = fields_of(divisor);
  const Value modulus = greater(below.significand, word(e, 1));
  const codegen::Variable rest = e.variable(above.significand);
  const codegen::Variable gap =
      e.variable(greater(above.exponent, below.exponent) - below.exponent);
  e.repeat([&] {
    const Value step = lesser(e.get(gap), word(e, 11));
    const Value shifted = e.binary(Binary::kShiftLeft, e.get(rest), step);
    e.set(rest, shifted - (shifted / modulus * modulus));
    e.set(gap, e.get(gap) - step);
    return word(e, 0) < e.get(gap);
  });
  const Value exponent =
      e.bitcast(below.exponent, DType::kInt64) - e.integer(kExponentBias + kFractionBits);
  const Value size = times_power_of_two(e.convert(e.get(rest), DType::kFloat64), exponent);
  const Value is_defined =
      (magnitude(dividend) < size.like(INFINITY)) & (size.like(0) < magnitude(divisor));
  const Value result =
      select(magnitude(dividend) < magnitude(divisor), dividend, times_sign(size, dividend));
  return select(is_defined, result, size.like(NAN));
}

}  // namespace frit::cuda::math
