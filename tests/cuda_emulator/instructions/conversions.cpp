// cvt. One scalar function does every conversion, and common ones have vectorised handlers too.
#include "instructions/decoder.h"
#include "instructions/formats.h"
#include "instructions/lanewise.h"

namespace emulator {
namespace {

// The `mode` of a conversion that rounds a floating-point number to a whole number.
constexpr uint8_t kToWholeNumber = 1;

// The result saturates. A NaN gives 0, or only the top bit if either type has 64 bits.
uint64_t float_to_integer(double value, Type from, Type to) {
  if (std::isnan(value)) {
    return from.is_wide() || to.is_wide() ? extended(uint64_t{1} << (to.bits - 1), to) : 0;
  }
  constexpr double kBeyondAnyType = 0x1p65;
  if (std::fabs(value) > kBeyondAnyType) value = std::copysign(kBeyondAnyType, value);
  return saturated(static_cast<Int128>(value), to);
}

// For any type but f64, the bits of a large integer that a double would lose are folded into one
// that it keeps. The result is then rounded only once.
double integer_to_double(uint64_t bits, Type from, Type to) {
  constexpr uint64_t kLostBits = 0x7ff;
  const Int128 value = integer_value(bits, from);
  uint64_t kept = value;
  if (to != kF64 && (value < 0 ? -value : value) >> 53 != 0 && (kept & kLostBits) != 0) {
    kept = (kept & ~kLostBits) | (kLostBits + 1);
  }
  return from.is_signed() ? static_cast<double>(static_cast<int64_t>(kept))
                          : static_cast<double>(kept);
}

uint64_t convert(const Instruction& instruction, const Sources& sources) {
  const Type to = instruction.type.element();
  const Type from = instruction.source_type;
  if (!from.is_float() && !to.is_float()) {
    const Int128 value = integer_value(sources[0], from);
    return instruction.saturates ? saturated(value, to) : extended(value, to);
  }
  // In a conversion, .ftz only concerns f32.
  Instruction output = instruction;
  output.flushes &= to == kF32;
  if (!from.is_float()) return float_bits(integer_to_double(sources[0], from, to), to, output);
  double value = float_value(sources[0], from, instruction.flushes && from == kF32);
  if (instruction.mode == kToWholeNumber) value = std::nearbyint(value);
  if (!to.is_float()) return float_to_integer(value, from, to);
  if (!instruction.type.packed) return float_bits(value, to, output);
  return float_bits(value, to, output) << 16 |
         float_bits(float_value(sources[1], from), to, output);
}

template <class Choose>
Handler for_any_integer(Type type, Choose choose) {
  if (type.bits != 8) return for_integer(type, choose);
  return type.is_signed() ? choose(int8_t()) : choose(uint8_t());
}

// A narrow result is extended to fill its register, which may be wider than the result's type.
Handler between_integers(Type to, Type from) {
  if (to.bits < 32 && to.bits <= from.bits) {
    return for_any_integer(to, [&]<class To>(To) {
      return from.is_wide() ? lanewise<To, uint64_t>(Identity()) : lanewise<To, To>(Identity());
    });
  }
  if (to.bits < 32 && from.is_signed() && !to.is_signed()) return nullptr;
  return for_any_integer(from, [&]<class From>(From) {
    return to.is_wide() ? lanewise<int64_t, From>(Identity()) : lanewise<int32_t, From>(Identity());
  });
}

Handler from_single(Type to) {
  if (to == kF64) return lanewise<double, float>(Identity());
  if (to == kF16) return lanewise<uint16_t, float>([](float a) { return to_f16(a); });
  if (to == kBf16) return lanewise<uint16_t, float>([](float a) { return to_bf16(a); });
  if (to.element() == kF16) {
    return lanewise<uint32_t, float, float>(
        [](float high, float low) { return to_f16(high) << 16 | to_f16(low); });
  }
  return nullptr;
}

Handler to_single(Type from) {
  if (from == kF64) return lanewise<float, double>([](double a) { return canonical(float(a)); });
  if (from == kF16) return lanewise<float, uint16_t>([](uint16_t a) { return from_f16(a); });
  if (from == kBf16) return lanewise<float, uint16_t>([](uint16_t a) { return from_bf16(a); });
  if (from.is_float()) return nullptr;
  return for_any_integer(from, []<class From>(From) { return lanewise<float, From>(Identity()); });
}

template <class Round>
Handler rounded_single(Type to, Round /*round*/) {
  if (to == kF32) return lanewise<float, float>([](float a) { return canonical(Round()(a)); });
  if (to.bits != 32 || !to.is_signed()) return nullptr;
  return lanewise<int32_t, float>([](float a) {
    if (std::fabs(a) < 0x1p31F) return static_cast<int32_t>(Round()(a));
    return std::isnan(a) ? 0 : a < 0 ? INT32_MIN : INT32_MAX;
  });
}

// Null if the conversion has no vectorised handler.
Handler common_conversion(const Instruction& instruction) {
  const Type to = instruction.type;
  const Type from = instruction.source_type;
  if (instruction.flushes || instruction.saturates || instruction.clamps_negatives) return nullptr;
  if (instruction.mode == kToWholeNumber) {
    if (from != kF32) return nullptr;
    switch (instruction.rounding) {
      case Rounding::kNearest: return rounded_single(to, [](float a) { return std::rint(a); });
      case Rounding::kZero: return rounded_single(to, [](float a) { return std::trunc(a); });
      case Rounding::kDown: return rounded_single(to, [](float a) { return std::floor(a); });
      case Rounding::kUp: return rounded_single(to, [](float a) { return std::ceil(a); });
    }
  }
  if (instruction.rounding != Rounding::kNearest) return nullptr;
  if (!to.is_float() && !from.is_float()) return between_integers(to, from);
  if (to == kF32) return to_single(from);
  return from == kF32 ? from_single(to) : nullptr;
}

// Before sm_90, bf16 only converts to and from f32, and only rounds to nearest or to zero.
bool needs_sm_90(const Instruction& instruction) {
  const Type to = instruction.type.element();
  const Type from = instruction.source_type;
  if (to == kBf16) return from != kF32 || instruction.rounding > Rounding::kZero;
  return from == kBf16 && (to != kF32 || instruction.flushes);
}

void decode_cvt(Decoder& decoder) {
  const Type to = decoder.take_type();
  const Type from = decoder.take_type();
  Instruction instruction{.rounding = decoder.take_rounding().value_or(Rounding::kNearest),
                          .flushes = decoder.take("ftz"),
                          .saturates = decoder.take("sat"),
                          .clamps_negatives = decoder.take("relu"),
                          .type = to,
                          .source_type = from};
  if (const auto rounding = decoder.take_one_of({"rni", "rzi", "rmi", "rpi"})) {
    instruction.mode = kToWholeNumber;
    instruction.rounding = static_cast<Rounding>(*rounding);
  } else if (from.is_float() && !to.is_float()) {
    decoder.reject("a conversion to an integer needs a rounding mode");
  }
  if (needs_sm_90(instruction)) decoder.require_sm_90();
  instruction.run = common_conversion(instruction);
  if (!instruction.run) instruction.scalar = convert;
  if (to.packed) return decoder.emit(instruction, to, {from, from});
  decoder.emit(instruction, to, {from});
}

}  // namespace

void add_conversion_opcodes(OpcodeTable& table) { table["cvt"] = decode_cvt; }

}  // namespace emulator
