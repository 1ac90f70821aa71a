// A small typed way to write LLVM functions. The emitter's users see none of LLVM's headers.
//
// Values are scalars or vectors, and a scalar that meets a vector is broadcast. Arithmetic is
// placed in the outermost loop where its operands exist, so no optimiser has to hoist arithmetic.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tensor/scalar.h"

namespace llvm {
class Module;
class Value;
}  // namespace llvm

namespace frit::codegen {

class Emitter;

struct Value {
  Emitter* emitter = nullptr;
  llvm::Value* raw = nullptr;
  DType dtype = DType::kInt64;
  int lanes = 1;
  int depth = 0;  // how many loops are around its definition

  /// A constant of this value's dtype.
  Value like(double number) const;
};

struct Pointer {
  Value address;  // a vector of addresses after an offset by a vector
  DType element = DType::kUInt8;
};

/// A value that changes. The variable ends up in a register.
struct Variable {
  llvm::Value* slot = nullptr;
  DType dtype = DType::kInt64;
  int lanes = 1;
};

using Mask = std::optional<Value>;

enum class Binary : uint8_t {
  kAdd,
  kSub,
  kMul,
  kDiv,  // an integer divisor must be neither 0 nor, if it is signed, -1
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kEqual,
  kLess,
  kLessEqual,  // false if either operand is NaN
};

enum class Unary : uint8_t { kNeg, kAbs, kSqrt, kRound, kFloor, kCeil };

/// What all targets can do. Each target's emitter adds its functions' arguments and its memory
/// accesses.
class Emitter {
 public:
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  virtual ~Emitter();

  // Values.
  Value constant(Scalar value);
  Value integer(int64_t value) { return constant(Scalar::from_integer(DType::kInt64, value)); }
  /// The vector 0, 1, 2, ...
  Value iota(DType dtype, int lanes);
  Value broadcast(Value value, int lanes);
  Value slice(Value vector, int first, int lanes);
  /// Picks lanes by their positions among the lanes of `a` and then `b`.
  Value shuffle(Value a, Value b, std::span<const int> picks);
  Value gather_scalars(std::span<const Value> scalars);
  Value any(Value mask);

  Value binary(Binary op, Value a, Value b);
  /// The operand must be a float.
  Value unary(Unary op, Value a);
  /// a * b + c, rounded once where the target can.
  Value multiply_add(Value a, Value b, Value c);
  Value select(Value condition, Value then, Value otherwise);
  /// Converts as Scalar::cast does, except that bfloat16 is unknown and float16 goes only to and
  /// from float32.
  virtual Value convert(Value value, DType dtype);
  Value bitcast(Value value, DType dtype);
  /// The same value, which LLVM's loop analysis cannot see into and so will not compute again.
  Value opaque(Value value);

  // Arithmetic that each target does in its own way.
  /// value * 2^exponent for float32s, with a whole exponent, if the target has an instruction.
  virtual std::optional<Value> scale(Value /*value*/, Value /*exponent*/) { return std::nullopt; }
  /// Computes the function that the C math library has under this name, lane by lane.
  virtual Value call(std::string_view function, std::span<const Value> arguments) = 0;
  /// `sum` plus the loop::Op::kDot of `fields` and `bytes`, if the target has instructions for
  /// that.
  virtual std::optional<Value> dot_add(Value fields, Value bytes, Value sum) = 0;
  /// These two are loop::Op::kRoundToInt and loop::Op::kNarrow.
  virtual Value round_to_int(Value real) = 0;
  virtual Value narrow(Value value, DType dtype);

  Pointer offset(Pointer pointer, Value elements);

  Variable variable(Value initial);
  Value get(const Variable& variable);
  void set(const Variable& variable, Value value);

  // Control.
  void loop(Value begin, Value end, const std::function<void(Value)>& body);
  /// Runs `body` at least once, and again for as long as its result is true.
  void repeat(const std::function<Value()>& body);
  void branch(Value condition, const std::function<void()>& then,
              const std::function<void()>& otherwise = {});

 protected:
  struct State;

  /// Starts a module with no function in it.
  Emitter(const std::string& name, const std::string& triple);

  std::unique_ptr<State> state_;
};

inline Value Value::like(double number) const {
  return emitter->constant(Scalar::from_real(dtype, number));
}

inline Value operator+(Value a, Value b) { return a.emitter->binary(Binary::kAdd, a, b); }
inline Value operator-(Value a, Value b) { return a.emitter->binary(Binary::kSub, a, b); }
inline Value operator*(Value a, Value b) { return a.emitter->binary(Binary::kMul, a, b); }
inline Value operator/(Value a, Value b) { return a.emitter->binary(Binary::kDiv, a, b); }
inline Value operator&(Value a, Value b) { return a.emitter->binary(Binary::kAnd, a, b); }
inline Value operator|(Value a, Value b) { return a.emitter->binary(Binary::kOr, a, b); }
inline Value operator^(Value a, Value b) { return a.emitter->binary(Binary::kXor, a, b); }
inline Value operator<(Value a, Value b) { return a.emitter->binary(Binary::kLess, a, b); }
inline Value operator<=(Value a, Value b) { return a.emitter->binary(Binary::kLessEqual, a, b); }
inline Value operator!(Value a) { return a ^ a.like(1); }
inline Value operator<<(Value a, int bits) {
  return a.emitter->binary(Binary::kShiftLeft, a, a.like(bits));
}
inline Value operator>>(Value a, int bits) {
  return a.emitter->binary(Binary::kShiftRight, a, a.like(bits));
}
inline Value equal(Value a, Value b) { return a.emitter->binary(Binary::kEqual, a, b); }
inline Value select(Value condition, Value then, Value otherwise) {
  return condition.emitter->select(condition, then, otherwise);
}
/// `lesser` and `greater` give `b` if either operand is NaN.
inline Value lesser(Value a, Value b) { return select(a < b, a, b); }
inline Value greater(Value a, Value b) { return select(b < a, a, b); }

}  // namespace frit::codegen
