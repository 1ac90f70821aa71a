// Integer arithmetic. An opcode that floating-point types share is passed on for those types.
#include <algorithm>

#include "instructions/decoder.h"
#include "instructions/lanewise.h"

namespace emulator {
namespace {

// The integer of twice T's width.
template <class T>
using Doubled =
    std::conditional_t<sizeof(T) == 2, std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>,
                       std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>;

template <class T>
T high_half_of_product(T a, T b) {
  using Product = std::conditional_t<sizeof(T) == 8, Int128, Doubled<T>>;
  return static_cast<T>(Product{a} * Product{b} >> 8 * sizeof(T));
}

// PTX leaves division by zero unspecified, and hardware gives all ones. Neither that nor the most
// negative number divided by -1 may trap.
template <class T>
T quotient(T a, T b) {
  if (b == 0) return static_cast<T>(-1);
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? static_cast<T>(-a) : a / b;
}

template <class T>
T remainder_of(T a, T b) {
  return b == 0 ? static_cast<T>(-1) : static_cast<T>(a - quotient(a, b) * b);
}

template <class Operation>
void emit_signed_binary(Decoder& decoder, Operation /*operation*/) {
  const Type type = decoder.take_type();
  const Handler run = for_integer(type, []<class T>(T) { return lanewise<T, T, T>(Operation()); });
  decoder.emit({.run = run}, type, {type, type});
}

// For the operations whose low bits do not depend on the sign.
template <class Operation>
void emit_wrapping_binary(Decoder& decoder, Operation /*operation*/) {
  const Type type = decoder.take_type();
  const Handler run = type.is_wide() ? lanewise<uint64_t, uint64_t, uint64_t>(Operation())
                                     : lanewise<uint32_t, uint32_t, uint32_t>(Operation());
  decoder.emit({.run = run}, type, {type, type});
}

enum CarryMode : uint8_t { kAddition, kSubtraction, kLowProduct, kHighProduct };
constexpr int kCarryIn = 4;
constexpr int kCarryOut = 5;

void run_with_carry(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Type type = instruction.type;
  const Mask carries_in = warp.predicate(instruction.operands[kCarryIn]);
  Mask carries_out = 0;
  for_each_lane(lanes, [&](int lane) {
    Int128 a = warp.operand(instruction, 1, lane);
    Int128 b = warp.operand(instruction, 2, lane);
    if (instruction.mode >= kLowProduct) {
      const Int128 product = integer_value(a, type) * integer_value(b, type);
      a = extended(product >> (instruction.mode == kHighProduct ? type.bits : 0),
                   kB64.with_bits(type.bits));
      b = warp.operand(instruction, 3, lane);
    }
    b += carries_in >> lane & 1;
    const Int128 result = instruction.mode == kSubtraction ? a - b : a + b;
    warp.set_operand(instruction, 0, lane, result);
    carries_out |= static_cast<Mask>(result >> type.bits & 1) << lane;
  });
  warp.set_predicate(instruction.operands[kCarryOut], carries_out, lanes);
}

// Decodes addc, subc, madc and the .cc forms. Returns false for any other instruction.
bool decode_with_carry(Decoder& decoder, CarryMode mode) {
  const bool reads = decoder.statement.name.ends_with('c');
  const bool writes = decoder.take("cc");
  if (!reads && !writes) return false;
  const Type type = decoder.take_type();
  if (type.bits < 32) decoder.reject();
  Instruction instruction{.run = run_with_carry, .mode = mode, .type = type};
  instruction.operands[kCarryIn] = reads ? kCarry : decoder.builder.constant(0, kPredicate);
  instruction.operands[kCarryOut] = writes ? kCarry : decoder.builder.temporary(kPredicate);
  if (mode >= kLowProduct) {
    decoder.emit(instruction, type, {type, type, type});
  } else {
    decoder.emit(instruction, type, {type, type});
  }
  return true;
}

template <int kSign>
void decode_sum(Decoder& decoder) {
  if (decode_with_carry(decoder, kSign > 0 ? kAddition : kSubtraction)) return;
  if (!decoder.take("sat")) {
    return emit_wrapping_binary(decoder, [](auto a, auto b) { return kSign > 0 ? a + b : a - b; });
  }
  decoder.require_one_of({"s32"});
  const Handler run = lanewise<int32_t, int32_t, int32_t>([](int64_t a, int64_t b) {
    return std::clamp<int64_t>(a + kSign * b, INT32_MIN, INT32_MAX);
  });
  decoder.emit({.run = run}, kB32, {kB32, kB32});
}

void decode_mul(Decoder& decoder) {
  if (decoder.take("lo"))
    return emit_wrapping_binary(decoder, [](auto a, auto b) { return a * b; });
  if (decoder.take("hi")) {
    return emit_signed_binary(decoder, [](auto a, auto b) { return high_half_of_product(a, b); });
  }
  decoder.require_one_of({"wide"});
  const Type type = decoder.take_type();
  if (type.is_wide()) decoder.reject();
  const Handler run = for_integer(type, []<class T>(T) {
    return lanewise<Doubled<T>, T, T>([](Doubled<T> a, Doubled<T> b) { return a * b; });
  });
  decoder.emit({.run = run}, type.with_bits(2 * type.bits), {type, type});
}

void decode_mad(Decoder& decoder) {
  enum Part { kLow, kHigh, kWide };
  const int part = decoder.require_one_of({"lo", "hi", "wide"});
  if (decode_with_carry(decoder, part == kHigh ? kHighProduct : kLowProduct)) return;
  const Type type = decoder.take_type();
  if (part == kWide && type.is_wide()) decoder.reject();
  const Handler run = for_integer(type, [part]<class T>(T) {
    using Wide = Doubled<T>;
    if (part == kLow) return lanewise<T, T, T, T>([](T a, T b, T c) { return a * b + c; });
    if (part == kWide) {
      return lanewise<Wide, T, T, Wide>([](Wide a, Wide b, Wide c) { return a * b + c; });
    }
    return lanewise<T, T, T, T>([](T a, T b, T c) { return high_half_of_product(a, b) + c; });
  });
  const Type result = part == kWide ? type.with_bits(2 * type.bits) : type;
  decoder.emit({.run = run}, result, {type, type, result});
}

// mul24 has no third source, and its slot 0 must not be added.
template <bool kAdds>
void decode_24_bit_product(Decoder& decoder) {
  const uint8_t shift = decoder.require_one_of({"lo", "hi"}) * 16;
  const Instruction product{
      .mode = shift,
      .type = decoder.take_type().with_bits(24),
      .scalar = [](const Instruction& instruction, const Sources& sources) -> uint64_t {
        const uint64_t full =
            extended(sources[0], instruction.type) * extended(sources[1], instruction.type);
        return (full >> instruction.mode) + (kAdds ? sources[2] : 0);
      }};
  if (kAdds) return decoder.emit(product, kB32, {kB32, kB32, kB32});
  decoder.emit(product, kB32, {kB32, kB32});
}

uint64_t sum_of_absolute_difference(const Instruction& instruction, const Sources& sources) {
  const Int128 difference =
      integer_value(sources[0], instruction.type) - integer_value(sources[1], instruction.type);
  return sources[2] + (difference < 0 ? -difference : difference);
}

void decode_sad(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit({.type = type, .scalar = sum_of_absolute_difference}, type, {type, type, type});
}

// The elements of A fill a word. They meet the bytes of the second source from kFirstByte on.
template <class A, class B, int kFirstByte>
Handler dot_product() {
  return lanewise<uint32_t, uint32_t, uint32_t, uint32_t>([](uint32_t a, uint32_t b, uint32_t sum) {
    for (size_t index = 0; index < 4 / sizeof(A); ++index) {
      sum += static_cast<A>(a >> 8 * sizeof(A) * index) *
             static_cast<B>(b >> 8 * (kFirstByte + index));
    }
    return sum;
  });
}

template <class Signed, int kFirstByte>
void decode_dot_product(Decoder& decoder) {
  using Unsigned = std::make_unsigned_t<Signed>;
  const Handler handlers[2][2] = {
      {dot_product<Unsigned, uint8_t, kFirstByte>(), dot_product<Unsigned, int8_t, kFirstByte>()},
      {dot_product<Signed, uint8_t, kFirstByte>(), dot_product<Signed, int8_t, kFirstByte>()}};
  const bool first_signed = decoder.take_type().is_signed();
  const bool second_signed = decoder.take_type().is_signed();
  decoder.emit({.run = handlers[first_signed][second_signed]}, kB32, {kB32, kB32, kB32});
}

void decode_dp2a(Decoder& decoder) {
  if (decoder.require_one_of({"lo", "hi"}) == 0) return decode_dot_product<int16_t, 0>(decoder);
  decode_dot_product<int16_t, 2>(decoder);
}

template <bool kOnlyNegatives>
void decode_negation(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler run = for_unsigned(type, []<class Unsigned>(Unsigned) {
    using T = std::make_signed_t<Unsigned>;
    return lanewise<T, T>([](T a) { return kOnlyNegatives && a >= 0 ? a : static_cast<T>(-a); });
  });
  decoder.emit({.run = run}, type, {type});
}

void decode_div(Decoder& decoder) {
  emit_signed_binary(decoder, [](auto a, auto b) { return quotient(a, b); });
}

void decode_rem(Decoder& decoder) {
  emit_signed_binary(decoder, [](auto a, auto b) { return remainder_of(a, b); });
}

void decode_min(Decoder& decoder) {
  emit_signed_binary(decoder, [](auto a, auto b) { return a < b ? a : b; });
}

void decode_max(Decoder& decoder) {
  emit_signed_binary(decoder, [](auto a, auto b) { return a > b ? a : b; });
}

template <DecodeFunction kForIntegers>
void by_type(Decoder& decoder) {
  (decoder.peek_type().is_float() ? decode_float_arithmetic : kForIntegers)(decoder);
}

}  // namespace

void add_arithmetic_opcodes(OpcodeTable& table) {
  table["add"] = table["addc"] = by_type<decode_sum<1>>;
  table["sub"] = table["subc"] = by_type<decode_sum<-1>>;
  table["mul"] = by_type<decode_mul>;
  table["mad"] = table["madc"] = by_type<decode_mad>;
  table["div"] = by_type<decode_div>;
  table["rem"] = by_type<decode_rem>;
  table["min"] = by_type<decode_min>;
  table["max"] = by_type<decode_max>;
  table["neg"] = by_type<decode_negation<false>>;
  table["abs"] = by_type<decode_negation<true>>;
  table["fma"] = table["rcp"] = table["sqrt"] = decode_float_arithmetic;
  table["mul24"] = decode_24_bit_product<false>;
  table["mad24"] = decode_24_bit_product<true>;
  table["sad"] = decode_sad;
  table["dp4a"] = decode_dot_product<int8_t, 0>;
  table["dp2a"] = decode_dp2a;
}

}  // namespace emulator
