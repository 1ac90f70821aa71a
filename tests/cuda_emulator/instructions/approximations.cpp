// The .approx and .full instructions. Each result is off by a repeatable amount within the error
// that the PTX documents allow, so code that takes one for exact fails here too.
#include <algorithm>
#include <limits>

#include "instructions/decoder.h"
#include "instructions/formats.h"
#include "machine/warp.h"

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

// f32 has a handler of its own, as the exponentials and reciprocals of real models use it.
template <double (*kCompute)(const Instruction&, double, double, double)>
void run_single_approximation(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto flush = [&](float value) {
    const bool subnormal = std::fabs(value) < std::numeric_limits<float>::min();
    return instruction.flushes && subnormal ? std::copysign(0.0F, value) : value;
  };
  const float* a = warp.row<float>(instruction.operands[1]);
  const float* b = warp.row<float>(instruction.operands[2]);
  float* results = warp.row<float>(instruction.operands[0]);
  for_each_lane(lanes, [&](int lane) {
    const double value = kCompute(instruction, flush(a[lane]), flush(b[lane]), 0);
    results[lane] = flush(canonical(static_cast<float>(value)));
  });
}

template <double (*kCompute)(const Instruction&, double, double, double)>
void emit_approximation(Decoder& decoder) {
  const Type type = decoder.take_type();
  if (!type.is_float()) decoder.reject();
  const Instruction instruction{.run = run_single_approximation<kCompute>,
                                .flushes = decoder.take("ftz"),
                                .type = type,
                                .scalar = type == kF32 ? nullptr : on_floats<kCompute>};
  if (decoder.statement.name == "div") return decoder.emit(instruction, type, {type, type});
  decoder.emit(instruction, type, {type});
}

}  // namespace

void decode_approximation(Decoder& decoder) {
  const std::string_view name = decoder.statement.name;
  if (name == "div" && decoder.take("full"))
    return emit_approximation<full_range_quotient>(decoder);
  decoder.require_one_of({"approx"});
  if (name == "div") return emit_approximation<approximate_quotient>(decoder);
  if (name == "ex2") return emit_approximation<approximate_exp2>(decoder);
  if (name == "lg2") return emit_approximation<approximate_log2>(decoder);
  if (name == "rcp") return emit_approximation<approximate_reciprocal>(decoder);
  if (name == "sqrt") return emit_approximation<approximate_root>(decoder);
  if (name == "rsqrt") return emit_approximation<approximate_reciprocal_root>(decoder);
  if (name == "sin") return emit_approximation<approximate_sine>(decoder);
  if (name == "cos") return emit_approximation<approximate_cosine>(decoder);
  if (name == "tanh") return emit_approximation<approximate_tanh>(decoder);
  decoder.reject();
}

void add_approximate_opcodes(OpcodeTable& table) {
  for (const char* name : {"ex2", "lg2", "rsqrt", "sin", "cos", "tanh"})
    table[name] = decode_approximation;
}

}  // namespace emulator
