#include "ops/elementwise/narrow.h"

#include <cmath>

namespace frit::ops {
namespace {

using loop::Value;

// A sign, an exponent and a mantissa, with subnormal numbers as in IEEE 754.
struct FloatFormat {
  enum class Specials : uint8_t {
    kNone,
    kIeee,         // the highest exponent holds the infinities and NaN
    kHighestCode,  // the highest magnitude is NaN
    kMinusZero,    // NaN has the code that -0 would have
  };

  int exponent_bits;
  int mantissa_bits;
  int bias;
  Specials specials;

  int magnitude_bits() const { return exponent_bits + mantissa_bits; }
  /// The code of the greatest finite number.
  int greatest() const {
    const int highest = (1 << magnitude_bits()) - 1;
    if (specials == Specials::kIeee) return highest - (1 << mantissa_bits);
    return specials == Specials::kHighestCode ? highest - 1 : highest;
  }
};

using Specials = FloatFormat::Specials;

FloatFormat format_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat8E4M3FN: return {4, 3, 7, Specials::kHighestCode};
    case DType::kFloat8E4M3FNUZ: return {4, 3, 8, Specials::kMinusZero};
    case DType::kFloat8E5M2: return {5, 2, 15, Specials::kIeee};
    case DType::kFloat8E5M2FNUZ: return {5, 2, 16, Specials::kMinusZero};
    case DType::kFloat6E2M3: return {2, 3, 1, Specials::kNone};
    case DType::kFloat6E3M2: return {3, 2, 3, Specials::kNone};
    case DType::kFloat4E2M1: return {2, 1, 1, Specials::kNone};
    case DType::kFloat32: return {8, 23, 127, Specials::kIeee};
    default: return {11, 52, 1023, Specials::kIeee};
  }
}

Value low_bits(Value x, int count) { return x & x.like(std::ldexp(1, count) - 1); }
Value shifted_down(Value x, int places) { return x >> x.like(places); }
Value shifted_up(Value x, int places) { return x * x.like(std::ldexp(1, places)); }
// 1 if a byte is at least `bound`, and otherwise 0.
Value reaches(Value byte, int bound) { return shifted_down(byte + byte.like(256 - bound), 8); }

// Decoding has no select, so that a product can decode its weights in its inner loop. A subnormal
// number is decoded with the least exponent, and then loses the leading 1 that it does not have.
Value decode_float(Value code, const FloatFormat& format) {
  const Value magnitude = low_bits(code, format.magnitude_bits());
  const Value is_subnormal = reaches(magnitude, 1 << format.mantissa_bits) ^ code.like(1);
  Value bits = shifted_up(magnitude, 23 - format.mantissa_bits) +
               shifted_up(is_subnormal + code.like(127 - format.bias), 23);
  // An infinity or a NaN gets the highest exponent. Its mantissa already tells which it is.
  const auto raise = [&](Value flag, int exponent, double mantissa) {
    bits = bits + (flag * code.like(std::ldexp(128 + format.bias - exponent + mantissa, 23)));
  };
  if (format.specials == Specials::kMinusZero) {
    raise(reaches(code ^ code.like(0x7f), 0xff), 1, 0.5);
  } else if (format.specials != Specials::kNone) {
    raise(reaches(magnitude, format.greatest() + 1), (1 << format.exponent_bits) - 1, 0);
  }
  const Value lost = cast(cast(is_subnormal, DType::kInt32), DType::kFloat32);
  const Value size =
      bit_cast(bits, DType::kFloat32) - (lost * lost.like(std::ldexp(1, 1 - format.bias)));
  const Value sign = shifted_up(shifted_down(code, format.magnitude_bits()), 31);
  return bit_cast(bit_cast(size, DType::kUInt32) ^ sign, DType::kFloat32);
}

// The code is float32's exponent. The lowest code is a subnormal float32 and the highest is NaN,
// and both need the mantissa's first bit.
Value decode_power_of_two(Value code) {
  const Value is_extreme = (reaches(code, 1) ^ code.like(1)) + reaches(code, 0xff);
  return bit_cast(shifted_up(code, 23) + shifted_up(is_extreme, 22), DType::kFloat32);
}

Value decode_narrow(Value byte, DType dtype) {
  const Value code = cast(byte, DType::kUInt32);
  if (dtype == DType::kFloat8E8M0) return decode_power_of_two(code);
  if (kNarrowFloatTypes.contains(dtype)) return decode_float(code, format_of(dtype));
  const Value field = cast(low_bits(code, dtype_bits(dtype)), DType::kInt32);
  if (!is_signed(arithmetic_type(dtype))) return field;
  const Value sign = field.like(1 << (dtype_bits(dtype) - 1));
  return (field ^ sign) - sign;
}

// The code of a magnitude, as if the format's exponents went on. Scaling the magnitude makes its
// last place 1, and a rounding that overflows the mantissa carries into the exponent by itself.
Value rounded_code(Value magnitude, const FloatFormat& format) {
  const FloatFormat wide = format_of(magnitude.type());
  const DType integer = magnitude.type() == DType::kFloat64 ? DType::kUInt64 : DType::kUInt32;
  const Value beyond = magnitude.like(std::ldexp(1, (1 << format.exponent_bits) - format.bias));
  const Value bounded = select(magnitude < beyond, magnitude, beyond);
  const Value own = shifted_down(bit_cast(bounded, integer), wide.mantissa_bits);
  const Value least = own.like(wide.bias + 1 - format.bias);
  const Value exponent = apply(Op::kMax, own, least);
  const Value scale =
      shifted_up(own.like((2 * wide.bias) + format.mantissa_bits) - exponent, wide.mantissa_bits);
  const Value units = apply(Op::kRound, bounded * bit_cast(scale, magnitude.type()));
  return cast(shifted_up(exponent - least, format.mantissa_bits), DType::kInt32) +
         apply(Op::kRoundToInt, cast(units, DType::kFloat32));
}

Value has_sign_bit(Value x) {
  const Value bits = bit_cast(x, x.type() == DType::kFloat64 ? DType::kInt64 : DType::kInt32);
  return bits < bits.like(0);
}

Value encode_float(Value x, const FloatFormat& format, bool saturates) {
  const Value is_number = equal(x, x);
  const Value rounded = rounded_code(apply(Op::kAbs, x), format);
  const Value zero = rounded.like(0);
  const Value sign_bit = rounded.like(1 << format.magnitude_bits());
  // The code after the greatest number's is that of an infinity, or else that of NaN.
  const bool stays_finite = saturates || format.specials == Specials::kNone;
  const Value code =
      apply(Op::kMin, rounded, rounded.like(format.greatest() + (stays_finite ? 0 : 1)));
  const Value sign = select(has_sign_bit(x), sign_bit, zero);
  switch (format.specials) {
    case Specials::kNone: return select(is_number, code | sign, sign ^ sign_bit);
    case Specials::kMinusZero:
      return select(is_number, select(equal(code, zero), zero, code | sign), sign_bit);
    case Specials::kIeee: return select(is_number, code, code.like(0x7e)) | sign;
    default: return select(is_number, code, code.like(0x7f)) | sign;
  }
}

// Works in float64, in which no code is subnormal. What is added to the mantissa carries into the
// exponent where the mode rounds up.
Value encode_power_of_two(Value x, std::string_view mode, bool saturates) {
  const Value size = apply(Op::kAbs, cast(x, DType::kFloat64));
  const Value bits = bit_cast(size, DType::kUInt64);
  double carry = 0;
  if (mode != "down") carry = mode == "up" ? 0x1p52 - 1 : 0x1p51;
  const Value exponent = cast(shifted_down(bits + bits.like(carry), 52), DType::kInt32);
  const Value code = exponent - exponent.like(1023 - 127);
  const Value held = apply(Op::kMin, apply(Op::kMax, code, code.like(0)), code.like(0xfe));
  return select(saturates ? equal(size, size) : equal(held, code), held, code.like(0xff));
}

// An integer wraps. A float that is out of range is undefined in ONNX, whose tests expect 0.
Value encode_integer(Value x, DType dtype) {
  const int bits = dtype_bits(dtype);
  const Value whole = cast(x, DType::kInt32);
  const Value code = low_bits(whole, bits);
  if (!is_float(x.type())) return code;
  return select(equal(decode_narrow(code, dtype), whole), code, code.like(0));
}

Value narrow_cast_element(Element& e) {
  const DType to = e.result().dtype;
  if (to == e.dtype(0)) return e.input(0);
  Value x = exact_input(e, 0);
  if (!is_narrow(to)) return cast(x, to);
  if (kNarrowIntegerTypes.contains(to)) return cast(encode_integer(x, to), to);
  if (!is_float(x.type())) x = cast(x, DType::kFloat64);
  const bool saturates = e.flag("saturate");
  if (to != DType::kFloat8E8M0) return cast(encode_float(x, format_of(to), saturates), to);
  return cast(encode_power_of_two(x, e.attribute<std::string>("round_mode"), saturates), to);
}

}  // namespace

loop::Value exact_input(Element& e, int operand) {
  const DType dtype = e.dtype(operand);
  return is_narrow(dtype) ? decode_narrow(e.input(operand), dtype) : cast(e.input(operand), dtype);
}

void add_narrow(Registry& registry) {
  registry.add(
      unary("frit.CastNarrow", "A Cast to or from a narrow dtype.", kAllTypes | kNarrowTypes)
          .required_attribute<DType>("to")
          .attribute("saturate", 1)
          .attribute("round_mode", "up")
          .trait(Trait::kMakesCodes)
          .check([](const graph::Call& call) {
            check_choice(call, "round_mode", {"up", "down", "nearest"});
          })
          .shape([](Inference& call) { return Type{call.attribute<DType>("to"), call.shape(0)}; })
          .lower(narrow_cast_element));
}

}  // namespace frit::ops
