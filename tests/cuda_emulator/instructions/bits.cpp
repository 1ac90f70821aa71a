// Logic, shifts and bit fields.
#include <algorithm>
#include <functional>

#include "instructions/decoder.h"
#include "instructions/lanewise.h"

namespace emulator {
namespace {

template <class Operation>
void run_on_predicates(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto& slots = instruction.operands;
  warp.set_predicate(slots[0], Operation()(warp.predicate(slots[1]), warp.predicate(slots[2])),
                     lanes);
}

template <class Operation>
void decode_logic(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler run = type.is_predicate() ? run_on_predicates<Operation>
                      : type.is_wide()    ? lanewise<uint64_t, uint64_t, uint64_t>(Operation())
                                          : lanewise<uint32_t, uint32_t, uint32_t>(Operation());
  if (decoder.statement.name == "not") return decoder.emit({.run = run}, type, {type});
  decoder.emit({.run = run}, type, {type, type});
}

// `not` has no second source. Its slot is 0, which is safe to read at any width.
struct InvertFirst {
  template <class T>
  T operator()(T a, T /*unused*/) const {
    return ~a;
  }
};

// A shift by the type's width or more moves every bit out.
void decode_shl(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler run = for_unsigned(type, []<class T>(T) {
    return lanewise<T, T, uint32_t>(
        [](Lane<T> a, Lane<T> count) { return count < 8 * sizeof(T) ? a << count : 0; });
  });
  decoder.emit({.run = run}, type, {type, kB32});
}

void decode_shr(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Handler run = for_integer(type, []<class T>(T) {
    return lanewise<T, T, uint32_t>([](T a, Lane<T> count) -> T {
      constexpr Lane<T> kLastBit = 8 * sizeof(T) - 1;
      if constexpr (std::is_signed_v<T>) return a >> std::min(count, kLastBit);
      return count <= kLastBit ? a >> count : 0;
    });
  });
  decoder.emit({.run = run}, type, {type, kB32});
}

template <bool kLeft, bool kClamps>
Handler funnel_shift() {
  return lanewise<uint32_t, uint32_t, uint32_t, uint32_t>(
      [](uint64_t low, uint64_t high, uint32_t count) {
        count = kClamps ? std::min(count, 32U) : count % 32;
        return (high << 32 | low) >> (kLeft ? 32 - count : count);
      });
}

void decode_shf(Decoder& decoder) {
  const Handler handlers[2][2] = {{funnel_shift<false, false>(), funnel_shift<false, true>()},
                                  {funnel_shift<true, false>(), funnel_shift<true, true>()}};
  const int left = decoder.require_one_of({"r", "l"});
  const int clamps = decoder.require_one_of({"wrap", "clamp"});
  decoder.take_type();
  decoder.emit({.run = handlers[left][clamps]}, kB32, {kB32, kB32, kB32});
}

uint64_t low_ones(uint64_t count) {
  return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1;
}

// The part of a field that lies past the source's last bit is filled as the type extends it.
uint64_t extract_field(const Instruction& instruction, const Sources& sources) {
  const uint64_t position = std::min<uint64_t>(sources[1] & 0xff, 64);
  const uint64_t length = std::min<uint64_t>(sources[2] & 0xff, 64);
  if (length == 0) return 0;
  return extended(integer_value(sources[0], instruction.type) >> position,
                  instruction.type.with_bits(length));
}

uint64_t insert_field(const Instruction& /*instruction*/, const Sources& sources) {
  const uint64_t position = sources[2] & 0xff;
  if (position >= 64) return sources[1];
  const uint64_t field = low_ones(sources[3] & 0xff) << position;
  return (sources[1] & ~field) | (sources[0] << position & field);
}

// Each nibble of the selector picks one of eight bytes, or with its high bit that byte's sign.
uint32_t permute_bytes(uint64_t low, uint64_t high, uint32_t selector) {
  uint32_t result = 0;
  for (int place = 0; place < 4; ++place, selector >>= 4) {
    const uint32_t byte = (high << 32 | low) >> 8 * (selector & 7) & 0xff;
    result |= (selector & 8 ? (byte >> 7) * 0xff : byte) << 8 * place;
  }
  return result;
}

uint64_t look_up_bits(const Instruction& /*instruction*/, const Sources& sources) {
  uint64_t result = 0;
  for (int entry = 0; entry < 8; ++entry) {
    if ((sources[3] >> entry & 1) == 0) continue;
    result |= (entry & 4 ? sources[0] : ~sources[0]) & (entry & 2 ? sources[1] : ~sources[1]) &
              (entry & 1 ? sources[2] : ~sources[2]);
  }
  return result;
}

uint64_t count_ones(const Instruction& /*instruction*/, const Sources& sources) {
  return std::popcount(sources[0]);
}

uint64_t count_leading_zeros(const Instruction& instruction, const Sources& sources) {
  return instruction.type.bits - std::bit_width(sources[0]);
}

// With `mode` set, which is .shiftamt, the result is the shift that would make that bit the last.
uint64_t find_highest_bit(const Instruction& instruction, const Sources& sources) {
  const Int128 value = integer_value(sources[0], instruction.type);
  const int width = std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value));
  return width != 0 && instruction.mode ? instruction.type.bits - width : width - 1;
}

uint64_t reverse_bits(const Instruction& instruction, const Sources& sources) {
  uint64_t result = 0;
  for (int bit = 0; bit < instruction.type.bits; ++bit) {
    result = result << 1 | (sources[0] >> bit & 1);
  }
  return result;
}

// copysign takes the sign from its first source.
uint64_t copy_sign(const Instruction& instruction, const Sources& sources) {
  const uint64_t magnitude = low_ones(instruction.type.bits - 1);
  return (sources[0] & ~magnitude) | (sources[1] & magnitude);
}

uint64_t is_zero(const Instruction& instruction, const Sources& sources) {
  return extended(sources[0], instruction.type) == 0;
}

// Decodes a scalar function. `signature` has a letter for the result and for each source: `t` for
// the instruction's type, and `w` for a 32-bit word.
void emit_bit_function(Decoder& decoder, ScalarFunction function, std::string_view signature) {
  const Instruction instruction{
      .mode = decoder.take("shiftamt"), .type = decoder.take_type(), .scalar = function};
  const auto at = [&](size_t place) { return signature[place] == 't' ? instruction.type : kB32; };
  switch (signature.size()) {
    case 2: return decoder.emit(instruction, at(0), {at(1)});
    case 3: return decoder.emit(instruction, at(0), {at(1), at(2)});
    case 4: return decoder.emit(instruction, at(0), {at(1), at(2), at(3)});
    default: return decoder.emit(instruction, at(0), {at(1), at(2), at(3), at(4)});
  }
}

void decode_prmt(Decoder& decoder) {
  decoder.take_type();
  const Handler run = lanewise<uint32_t, uint32_t, uint32_t, uint32_t>(
      [](uint32_t low, uint32_t high, uint32_t selector) {
        return permute_bytes(low, high, selector);
      });
  decoder.emit({.run = run}, kB32, {kB32, kB32, kB32});
}

}  // namespace

void add_bit_opcodes(OpcodeTable& table) {
  table["and"] = decode_logic<std::bit_and<>>;
  table["or"] = decode_logic<std::bit_or<>>;
  table["xor"] = decode_logic<std::bit_xor<>>;
  table["not"] = decode_logic<InvertFirst>;
  table["shl"] = decode_shl;
  table["shr"] = decode_shr;
  table["shf"] = decode_shf;
  table["prmt"] = decode_prmt;
  table["bfe"] = [](Decoder& decoder) { emit_bit_function(decoder, extract_field, "ttww"); };
  table["bfi"] = [](Decoder& decoder) { emit_bit_function(decoder, insert_field, "tttww"); };
  table["lop3"] = [](Decoder& decoder) { emit_bit_function(decoder, look_up_bits, "wwwww"); };
  table["popc"] = [](Decoder& decoder) { emit_bit_function(decoder, count_ones, "wt"); };
  table["clz"] = [](Decoder& decoder) { emit_bit_function(decoder, count_leading_zeros, "wt"); };
  table["bfind"] = [](Decoder& decoder) { emit_bit_function(decoder, find_highest_bit, "wt"); };
  table["brev"] = [](Decoder& decoder) { emit_bit_function(decoder, reverse_bits, "tt"); };
  table["copysign"] = [](Decoder& decoder) { emit_bit_function(decoder, copy_sign, "ttt"); };
  table["cnot"] = [](Decoder& decoder) { emit_bit_function(decoder, is_zero, "tt"); };
}

}  // namespace emulator
