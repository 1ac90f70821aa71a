#include "instructions/formats.h"

namespace emulator {
namespace {

uint64_t flushed(uint64_t bits, Type type) {
  const uint64_t sign = uint64_t{1} << (type.bits - 1);
  const int fraction_bits = type == kF64 ? 52 : type == kF32 ? 23 : type == kF16 ? 10 : 7;
  return (bits & (sign - 1)) >> fraction_bits == 0 ? bits & sign : bits;
}

// Rounds to the neighbour whose last bit is set. Rounding that to fewer bits gives what rounding
// the value itself would.
float rounded_to_odd(double value) {
  const auto near = static_cast<float>(value);
  if (near == value || std::isnan(near)) return near;
  const uint32_t toward_zero = std::bit_cast<uint32_t>(near) - (std::fabs(near) > std::fabs(value));
  return std::bit_cast<float>(toward_zero | 1);
}

uint16_t half_bits(double value, Type type, Rounding rounding) {
  const float odd = rounded_to_odd(value);
  const uint16_t near = type == kF16 ? to_f16(odd) : to_bf16(odd);
  if (rounding == Rounding::kNearest || std::isnan(odd)) return near;
  const double error = std::fabs(float_value(near, type)) - std::fabs(odd);
  const bool away_from_zero = rounding == (std::signbit(odd) ? Rounding::kDown : Rounding::kUp);
  return away_from_zero ? near + (error < 0) : near - (error > 0);
}

}  // namespace

double float_value(uint64_t bits, Type type, bool flush) {
  if (flush) bits = flushed(bits, type);
  if (type == kF64) return std::bit_cast<double>(bits);
  if (type == kF32) return std::bit_cast<float, uint32_t>(bits);
  return type == kF16 ? from_f16(bits) : from_bf16(bits);
}

uint64_t float_bits(double value, Type type, const Instruction& instruction) {
  if (instruction.saturates) value = value > 1 ? 1 : value > 0 ? value : 0;
  if (instruction.clamps_negatives && value < 0) value = 0;
  uint64_t bits = 0;
  if (type == kF64) {
    bits = std::bit_cast<uint64_t>(static_cast<double>(value));
  } else if (type == kF32) {
    bits = std::bit_cast<uint32_t>(canonical(static_cast<float>(value)));
  } else {
    bits = half_bits(value, type, instruction.rounding);
  }
  return instruction.flushes ? flushed(bits, type) : bits;
}

}  // namespace emulator
