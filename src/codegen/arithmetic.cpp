#include "codegen/arithmetic.h"

#include <algorithm>

#include "base/fail.h"
#include "codegen/math.h"

namespace frit::codegen {
namespace {

using loop::Op;

// The two divisors that would trap never reach the instruction.
Value divide_integers(Value a, Value b) {
  const Value zero = a.like(0);
  const Value by_zero = equal(b, zero);
  if (!is_signed(a.dtype)) return select(by_zero, zero, a / select(by_zero, a.like(1), b));
  const Value by_minus_one = equal(b, a.like(-1));
  const Value quotient = a / select(by_zero | by_minus_one, a.like(1), b);
  return select(by_zero, zero, select(by_minus_one, zero - a, quotient));
}

// Squares and multiplies, from the exponent's highest bit down.
Value integer_power(Value base, Value exponent) {
  Emitter& e = *base.emitter;
  const Value zero = base.like(0);
  const Value one = base.like(1);
  const Variable power = e.variable(e.broadcast(one, std::max(base.lanes, exponent.lanes)));
  e.loop(e.integer(0), e.integer(dtype_size(base.dtype) * 8), [&](Value bit) {
    const Value is_set = e.binary(Binary::kShiftLeft, exponent, e.convert(bit, base.dtype)) < zero;
    const Value before = e.get(power);
    e.set(power, before * before * select(is_set, base, one));
  });
  const Value survives = (zero <= exponent) | equal(base, one) | equal(base, base.like(-1));
  return select(survives, e.get(power), zero);
}

// LLVM leaves a shift by the width or more undefined.
Value shift(Binary direction, Value bits, Value amount) {
  const Value width = amount.like(static_cast<double>(dtype_size(bits.dtype)) * 8);
  return select(amount < width, bits.emitter->binary(direction, bits, amount), bits.like(0));
}

// `chosen` is `b` if either operand is NaN, which leaves only `a` to test. The test folds away if
// `a` is a constant.
Value keeping_nan(Value a, Value chosen) {
  return is_float(a.dtype) ? select(equal(a, a), chosen, a) : chosen;
}

Value emit_unary(Op op, Value a) {
  Emitter& e = *a.emitter;
  switch (op) {
    case Op::kNeg: return is_float(a.dtype) ? e.unary(Unary::kNeg, a) : a.like(0) - a;
    case Op::kAbs:
      return is_float(a.dtype) ? e.unary(Unary::kAbs, a) : select(a < a.like(0), a.like(0) - a, a);
    case Op::kNot:
      return a.dtype == DType::kBool ? !a
                                     : a ^ a.emitter->constant(Scalar::from_integer(a.dtype, -1));
    case Op::kSqrt: return e.unary(Unary::kSqrt, a);
    case Op::kExp: return emit_exp(a);
    case Op::kLog: return emit_log(a);
    case Op::kExpm1: return emit_expm1(a);
    case Op::kLog1p: return emit_log1p(a);
    case Op::kTanh: return emit_tanh(a);
    case Op::kErf: return emit_erf(a);
    case Op::kSin: return emit_sin(a);
    case Op::kCos: return emit_cos(a);
    case Op::kAtan: return emit_atan(a);
    case Op::kRound: return e.unary(Unary::kRound, a);
    case Op::kFloor: return e.unary(Unary::kFloor, a);
    case Op::kCeil: return e.unary(Unary::kCeil, a);
    default: bug("not an instruction of one operand");
  }
}

// bfloat16 is the upper half of a float32. Adding just under half of the last place, or exactly
// half if that place is odd, rounds to nearest even. A NaN keeps its upper half, and gets the quiet
// bit if the lower half might have been all that told it from an infinity.
Value round_to_bfloat16(Value value) {
  Emitter& e = *value.emitter;
  const Value bits = e.bitcast(value, DType::kUInt32);
  const Value rounded = (bits + bits.like(0x7fff) + ((bits >> 16) & bits.like(1))) >> 16;
  const Value quiet = lesser(bits & bits.like(0xffff), bits.like(1)) << 6;
  return e.convert(select(equal(value, value), rounded, (bits >> 16) | quiet), DType::kUInt16);
}

// A float32 whose bits are to fill a 16-bit type stands for a float16.
Value reinterpret(Value value, DType dtype) {
  if (dtype_size(value.dtype) > dtype_size(dtype)) value = to_memory(value, DType::kFloat16);
  return from_memory(value.emitter->bitcast(value, memory_type(dtype)), dtype);
}

}  // namespace

Value emit_binary(Op op, Value a, Value b) {
  switch (op) {
    case Op::kAdd: return a + b;
    case Op::kSub: return a - b;
    case Op::kMul: return a * b;
    case Op::kDiv: return is_float(a.dtype) ? a / b : divide_integers(a, b);
    case Op::kFmod: return emit_fmod(a, b);
    case Op::kPow: return is_float(a.dtype) ? emit_pow(a, b) : integer_power(a, b);
    case Op::kMin: return keeping_nan(a, lesser(a, b));
    case Op::kMax: return keeping_nan(a, greater(a, b));
    case Op::kAnd: return a & b;
    case Op::kOr: return a | b;
    case Op::kXor: return a ^ b;
    case Op::kShiftLeft: return shift(Binary::kShiftLeft, a, b);
    case Op::kShiftRight: return shift(Binary::kShiftRight, a, b);
    case Op::kEqual: return equal(a, b);
    case Op::kLess: return a < b;
    case Op::kLessEqual: return a <= b;
    default: bug("not an instruction of two operands");
  }
}

Value emit_dot(Op op, Value fields, Value bytes, Value sum) {
  Emitter& e = *sum.emitter;
  // Nibbles are the same numbers as signed bytes, which some machines prefer.
  std::optional<Value> result;
  if (op == Op::kNibbleDot) result = e.dot_add(fields, e.bitcast(bytes, DType::kInt32), sum);
  if (!result) result = e.dot_add(fields, bytes, sum);
  if (result) return *result;
  const auto byte_of = [&](Value word, int shift) {
    const int rest = (static_cast<int>(dtype_size(word.dtype)) - 1) * 8;
    return e.convert((word << (rest - shift)) >> rest, DType::kInt32);
  };
  const auto terms = static_cast<int>(dtype_size(bytes.dtype));
  for (int i = 0; i < terms; ++i)
    sum = sum + (byte_of(fields, i * 32 / terms) * byte_of(bytes, i * 8));
  return sum;
}

Value emit_arithmetic(const loop::Instruction& instruction, const std::array<Value, 3>& operands) {
  const auto& [a, b, c] = operands;
  Emitter& e = *a.emitter;
  switch (instruction.op) {
    case Op::kDot:
    case Op::kNibbleDot:
      return emit_dot(instruction.op, a, b, e.constant(Scalar::from_integer(DType::kInt32, 0)));
    case Op::kSelect: return select(a, b, c);
    case Op::kMulAdd: return e.multiply_add(a, b, c);
    case Op::kBitCast: return reinterpret(a, instruction.dtype);
    case Op::kRoundToInt: return e.round_to_int(a);
    case Op::kNarrow: return e.narrow(a, instruction.dtype);
    default: break;
  }
  if (instruction.op != Op::kCast) {
    return is_unary(instruction.op) ? emit_unary(instruction.op, a)
                                    : emit_binary(instruction.op, a, b);
  }
  const Value converted = e.convert(a, instruction.type());
  if (instruction.dtype == instruction.type()) return converted;
  return from_memory(to_memory(converted, instruction.dtype), instruction.dtype);
}

DType memory_type(DType dtype) {
  if (dtype == DType::kBool) return DType::kUInt8;
  return is_16_bit_float(dtype) ? DType::kUInt16 : compute_type(dtype);
}

Value from_memory(Value stored, DType dtype) {
  Emitter& e = *stored.emitter;
  if (dtype == DType::kBFloat16)
    return e.bitcast(e.convert(stored, DType::kUInt32) << 16, DType::kFloat32);
  if (dtype == DType::kFloat16) return e.convert(e.bitcast(stored, dtype), DType::kFloat32);
  return e.convert(stored, compute_type(dtype));
}

Value to_memory(Value value, DType dtype) {
  Emitter& e = *value.emitter;
  if (dtype == DType::kBFloat16) return round_to_bfloat16(value);
  if (dtype == DType::kFloat16) return e.bitcast(e.convert(value, dtype), DType::kUInt16);
  return e.convert(value, memory_type(dtype));
}

}  // namespace frit::codegen
