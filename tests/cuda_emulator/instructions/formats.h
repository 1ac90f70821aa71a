// The floating-point formats of PTX, as bits and as host numbers.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>

#include "machine/kernel.h"

namespace emulator {

// The NaNs that arithmetic gives on the device, whatever NaN went in.
constexpr uint32_t kSingleNan = 0x7fffffff;
constexpr uint16_t kHalfNan = 0x7fff;

inline float canonical(float value) {
  return std::isnan(value) ? std::bit_cast<float>(kSingleNan) : value;
}
inline double canonical(double value) { return value; }

// These four have no branches, so loops over them vectorise. They round to nearest, ties to even.
inline float from_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? kHalfNan : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

inline float from_f16(uint16_t bits) {
  const int32_t magnitude = bits & 0x7fff;
  // The exponent's bias grows from 15 to 127. An infinity or a NaN needs twice that step.
  const uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 224 : 112) << 23);
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const uint32_t is_subnormal = magnitude < 0x400 ? ~0U : 0;
  return std::bit_cast<float>((subnormal & is_subnormal) | (normal & ~is_subnormal) |
                              (bits & 0x8000U) << 16);
}

inline uint16_t to_f16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const int32_t magnitude = bits & 0x7fffffff;
  // The last place of 0.5 is that of a subnormal f16, so the addition does the rounding.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::fabs(value) + 0.5F) - 0x3f000000;
  const uint32_t normal = (magnitude - (112 << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const uint32_t is_subnormal = magnitude < (113 << 23) ? ~0U : 0;
  const uint32_t finite = (subnormal & is_subnormal) | (normal & ~is_subnormal);
  const uint32_t result = (finite < 0x7c00 ? finite : 0x7c00) | (bits >> 16 & 0x8000);
  return magnitude > 0x7f800000 ? kHalfNan : result;
}

// The number in the low bits. With `flush`, a subnormal number reads as a zero of its sign.
double float_value(uint64_t bits, Type type, bool flush = false);

// Rounds a number to a type that is not packed, and applies the instruction's .ftz, .sat and .relu.
// The host's rounding mode must be the instruction's.
uint64_t float_bits(double value, Type type, const Instruction& instruction);

// A ScalarFunction that applies kCompute to the sources of a floating-point instruction, and to
// each half on its own if the type is packed.
template <double (*kCompute)(const Instruction&, double, double, double)>
uint64_t on_floats(const Instruction& instruction, const Sources& sources) {
  const Type type = instruction.type.element();
  uint64_t result = 0;
  for (int shift = 0; shift < instruction.type.bits; shift += type.bits) {
    const auto source = [&](int index) {
      return float_value(sources[index] >> shift, type, instruction.flushes);
    };
    const double value = kCompute(instruction, source(0), source(1), source(2));
    result |= float_bits(value, type, instruction) << shift;
  }
  return result;
}

}  // namespace emulator
