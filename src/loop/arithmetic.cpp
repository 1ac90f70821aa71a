#include "loop/arithmetic.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace frit::loop {
namespace {

// A double has more than twice a float's digits, so rounding a double's +, -, *, / or square root
// to a float gives exactly what float arithmetic does.
double compute_real(Op op, double a, double b) {
  switch (op) {
    case Op::kNeg: return -a;
    case Op::kAbs: return std::abs(a);
    case Op::kSqrt: return std::sqrt(a);
    case Op::kExp: return std::exp(a);
    case Op::kLog: return std::log(a);
    case Op::kExpm1: return std::expm1(a);
    case Op::kLog1p: return std::log1p(a);
    case Op::kTanh: return std::tanh(a);
    case Op::kErf: return std::erf(a);
    case Op::kSin: return std::sin(a);
    case Op::kCos: return std::cos(a);
    case Op::kAtan: return std::atan(a);
    case Op::kRound: return std::rint(a);
    case Op::kFloor: return std::floor(a);
    case Op::kCeil: return std::ceil(a);
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv: return a / b;
    case Op::kFmod: return std::fmod(a, b);
    case Op::kPow: return std::pow(a, b);
    case Op::kMin: return std::isnan(a) || a < b ? a : b;
    case Op::kMax: return std::isnan(a) || a > b ? a : b;
    default: bug(fmt::format("{} is not defined on floats", op_name(op)));
  }
}

uint64_t integer_power(uint64_t base, uint64_t exponent) {
  if (static_cast<int64_t>(exponent) < 0 && base != 1 && base != UINT64_MAX) return 0;
  uint64_t power = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) {
    if ((exponent & 1) != 0) power *= base;
  }
  return power;
}

// Computes on unsigned numbers, whose overflow is defined.
uint64_t compute_integer(Op op, uint64_t a, uint64_t b, bool has_sign) {
  const auto signed_a = static_cast<int64_t>(a);
  const auto signed_b = static_cast<int64_t>(b);
  const bool is_less = has_sign ? signed_a < signed_b : a < b;
  switch (op) {
    case Op::kNeg: return -a;
    case Op::kAbs: return has_sign && signed_a < 0 ? -a : a;
    case Op::kNot: return ~a;
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv:
      if (b == 0) return 0;
      if (!has_sign) return a / b;
      return signed_b == -1 ? -a : static_cast<uint64_t>(signed_a / signed_b);
    case Op::kPow: return integer_power(a, b);
    case Op::kMin: return is_less ? a : b;
    case Op::kMax: return is_less ? b : a;
    case Op::kAnd: return a & b;
    case Op::kOr: return a | b;
    case Op::kXor: return a ^ b;
    case Op::kShiftLeft: return b < 64 ? a << b : 0;
    case Op::kShiftRight: return b < 64 ? a >> b : 0;
    default: bug(fmt::format("{} is not defined on integers", op_name(op)));
  }
}

template <typename Number>
bool compare_as(Op op, Number a, Number b) {
  if (op == Op::kEqual) return a == b;
  return op == Op::kLess ? a < b : a <= b;
}

bool compare(Op op, Scalar a, Scalar b) {
  if (is_float(a.dtype())) return compare_as(op, a.real(), b.real());
  if (is_signed(a.dtype())) return compare_as(op, a.integer(), b.integer());
  return compare_as<uint64_t>(op, a.integer(), b.integer());
}

// A float32 whose bits are to fill a 16-bit type stands for a float16.
Scalar reinterpret(Scalar value, DType dtype) {
  if (dtype_size(value.dtype()) > dtype_size(dtype)) value = value.cast(DType::kFloat16);
  uint64_t bits = 0;
  value.store(&bits, 0);
  return Scalar::load(dtype, &bits, 0);
}

Scalar dot(Scalar fields, Scalar bytes) {
  const auto byte_of = [](Scalar word, int64_t shift) -> int64_t {
    const auto byte = static_cast<uint8_t>(word.integer() >> shift);
    return is_signed(word.dtype()) && byte > INT8_MAX ? byte - 256 : byte;
  };
  const int64_t terms = dtype_size(bytes.dtype());
  int64_t sum = 0;
  for (int64_t i = 0; i < terms; ++i)
    sum += byte_of(fields, i * 32 / terms) * byte_of(bytes, i * 8);
  return Scalar::from_integer(DType::kInt32, sum);
}

Scalar saturated(Scalar value, DType dtype) {
  return Scalar::from_integer(dtype, std::clamp(value.integer(), Scalar::lowest(dtype).integer(),
                                                Scalar::highest(dtype).integer()));
}

}  // namespace

Scalar compute(Op op, Scalar a, Scalar b) {
  const DType type = a.dtype();
  if (is_comparison(op)) return Scalar::from_integer(DType::kBool, compare(op, a, b) ? 1 : 0);
  if (op == Op::kNot && type == DType::kBool) return Scalar::from_integer(type, a.integer() ^ 1);
  if (is_float(type)) return Scalar::from_real(type, compute_real(op, a.real(), b.real()));
  const uint64_t bits = compute_integer(op, a.integer(), b.integer(), is_signed(type));
  return Scalar::from_integer(type, static_cast<int64_t>(bits));
}

Scalar compute(const Instruction& instruction, const std::array<Scalar, 3>& operands) {
  const auto& [a, b, c] = operands;
  switch (instruction.op) {
    case Op::kCast: return a.cast(instruction.dtype).cast(instruction.type());
    case Op::kBitCast: return reinterpret(a, instruction.dtype).cast(instruction.type());
    case Op::kSelect: return a.integer() != 0 ? b : c;
    case Op::kMulAdd: return Scalar::from_real(a.dtype(), std::fma(a.real(), b.real(), c.real()));
    case Op::kDot:
    case Op::kNibbleDot: return dot(a, b);
    case Op::kRoundToInt: return compute(Op::kRound, a, a).cast(DType::kInt32);
    case Op::kNarrow: return saturated(a, instruction.dtype);
    default: return compute(instruction.op, a, b);
  }
}

}  // namespace frit::loop
