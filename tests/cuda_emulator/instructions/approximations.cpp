// The .approx and .full instructions. Each result is off by a repeatable amount within the error
// that the PTX documents allow, so code that takes one for exact fails here too.
#include <algorithm>

#include "instructions/decoder.h"
#include "instructions/formats.h"

namespace emulator {
namespace {

// A number in [-1, 1) that depends only on the value.
double noise(double value) {
  const uint64_t bits = std::bit_cast<uint64_t>(value);
  return static_cast<int64_t>((bits ^ bits >> 29) * 0x9e3779b97f4a7c15) * 0x1p-63;
}

// Zeros, infinities and powers of two stay exact, as they do on hardware.
bool stays_exact(double value) {
  return !std::isfinite(value) || std::bit_cast<uint64_t>(value) << 12 == 0;
}

double with_relative_error(double value, double error) {
  return stays_exact(value) ? value : value * (1 + error * noise(value));
}

double with_absolute_error(double value, double error) {
  return stays_exact(value) ? value : value + error * noise(value);
}

// Rounding to a float adds up to as much again, which makes 1 ulp. The documents allow rcp that
// much, and ex2, div and rsqrt about 2 ulp.
constexpr double kHalfUlp = 0x1p-25;

double approximate_exp2(const Instruction&, double a, double, double) {
  return with_relative_error(std::exp2(a), 2 * kHalfUlp);
}

double approximate_reciprocal(const Instruction&, double a, double, double) {
  return with_relative_error(1 / a, kHalfUlp);
}

double approximate_root(const Instruction&, double a, double, double) {
  return with_relative_error(std::sqrt(a), kHalfUlp);
}

// rsqrt.approx.f64 is a routine of nearly full precision, unless it has .ftz.
double approximate_reciprocal_root(const Instruction& instruction, double a, double, double) {
  const bool precise = instruction.type == kF64 && !instruction.flushes;
  return with_relative_error(1 / std::sqrt(a), precise ? 0x1p-53 : kHalfUlp);
}

double full_range_quotient(const Instruction&, double a, double b, double) {
  return with_relative_error(a / b, 2 * kHalfUlp);
}

// div.approx multiplies by a reciprocal, which is 0 for the largest divisors.
double approximate_quotient(const Instruction& instruction, double a, double b, double c) {
  return std::fabs(b) > 0x1p126 ? a * std::copysign(0.0, b)
                                : full_range_quotient(instruction, a, b, c);
}

// The documented absolute errors are 2^-22 for lg2, and 2^-20.5 for sin and cos.
double approximate_log2(const Instruction&, double a, double, double) {
  return with_absolute_error(std::log2(a), 0x1p-23);
}

double approximate_sine(const Instruction&, double a, double, double) {
  return with_absolute_error(std::sin(a), 0x1p-22);
}

double approximate_cosine(const Instruction&, double a, double, double) {
  return with_absolute_error(std::cos(a), 0x1p-22);
}

// The documented relative error is 2^-11.
double approximate_tanh(const Instruction&, double a, double, double) {
  return std::clamp(with_relative_error(std::tanh(a), 0x1p-12), -1.0, 1.0);
}

ScalarFunction unary_approximation(std::string_view name) {
  if (name == "ex2") return on_floats<approximate_exp2>;
  if (name == "lg2") return on_floats<approximate_log2>;
  if (name == "rcp") return on_floats<approximate_reciprocal>;
  if (name == "sqrt") return on_floats<approximate_root>;
  if (name == "rsqrt") return on_floats<approximate_reciprocal_root>;
  if (name == "sin") return on_floats<approximate_sine>;
  if (name == "cos") return on_floats<approximate_cosine>;
  if (name == "tanh") return on_floats<approximate_tanh>;
  return nullptr;
}

}  // namespace

void decode_approximation(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (!type.is_float()) decoder.reject();
  Instruction instruction{.flushes = decoder.take("ftz"), .type = type};
  if (decoder.statement.name != "div") {
    instruction.scalar = unary_approximation(decoder.statement.name);
    return decoder.emit(instruction, type, {type});
  }
  const bool full = std::ranges::count(decoder.statement.modifiers, "full") != 0;
  instruction.scalar = full ? on_floats<full_range_quotient> : on_floats<approximate_quotient>;
  decoder.emit(instruction, type, {type, type});
}

void add_approximate_opcodes(OpcodeTable& table) {
  for (const char* name : {"ex2", "lg2", "rsqrt", "sin", "cos", "tanh"}) {
    table[name] = [](Decoder& decoder) {
      decoder.require_one_of({"approx"});
      decode_approximation(decoder);
    };
  }
}

}  // namespace emulator
