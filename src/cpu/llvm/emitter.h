// A small typed way to write one LLVM function. The emitter's users see none of LLVM's headers.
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

#include "cpu/machine.h"
#include "tensor/scalar.h"

namespace llvm {
class Module;
class Value;
}  // namespace llvm

namespace frit::cpu {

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

class Emitter {
 public:
  /// Starts `int name(buffers, sizes, scratch, begin, end, cancellation)`, as in
  /// loop::KernelArguments.
  Emitter(const std::string& name, const Machine& machine);
  Emitter(const Emitter&) = delete;
  Emitter& operator=(const Emitter&) = delete;
  ~Emitter();

  Pointer buffer_argument(int position, DType element);
  Value size_argument(int position);
  Pointer scratch_argument();
  Value begin_argument();
  Value end_argument();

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
  /// a * b + c, rounded once where the CPU can.
  Value multiply_add(Value a, Value b, Value c);
  /// value * 2^exponent for float32s, with a whole exponent, if the machine has an instruction.
  std::optional<Value> scale(Value value, Value exponent);
  Value select(Value condition, Value then, Value otherwise);
  /// Converts as Scalar::cast does, except that bfloat16 is unknown and float16 goes only to and
  /// from float32.
  Value convert(Value value, DType dtype);
  Value bitcast(Value value, DType dtype);
  /// The same value, which LLVM's loop analysis cannot see into and so will not compute again.
  Value opaque(Value value);
  /// Calls a function of the C math library, lane by lane.
  Value call(std::string_view function, std::span<const Value> arguments);

  // Arithmetic on bytes.
  /// `sum` plus the loop::Op::kDot of `fields` and `bytes`, if the machine has instructions for
  /// that.
  std::optional<Value> dot_add(Value fields, Value bytes, Value sum);
  /// A loop::Op::kNibbleDot as two int16s in each lane, if that is the machine's fastest way. Eight
  /// such results add up without overflow, and `add_pairs` makes int32s of their sum.
  std::optional<Value> nibble_products(Value bytes, Value nibbles);
  Value add_pairs(Value halves);
  /// These two are loop::Op::kRoundToInt and loop::Op::kNarrow.
  Value round_to_int(Value real);
  Value narrow(Value value, DType dtype);
  /// Whether a table of `size` elements fits in the registers that `permute` reads.
  bool can_permute(DType dtype, int64_t size, int lanes) const;
  /// The table's element at each lane's position, without a gather.
  Value permute(Pointer table, Value positions);

  // Memory accesses. Lanes whose mask is false are not accessed, and load as zero.
  Pointer offset(Pointer pointer, Value elements);
  /// Gives `pointer` if the scalar condition holds, and otherwise the address of some zeros. A load
  /// that is masked instead takes hundreds of cycles where its address is not mapped.
  Pointer only_if(Value condition, Pointer pointer);
  Pointer stack_array(DType element, int64_t count);
  /// Loads consecutive elements, or one element from each address if the pointer has several
  /// addresses.
  Value load(Pointer pointer, int lanes, const Mask& mask = {});
  void store(Pointer pointer, Value value, const Mask& mask = {});
  /// A hint to fetch the cache line. The address need not be valid.
  void prefetch(Pointer pointer);

  Variable variable(Value initial);
  Value get(const Variable& variable);
  void set(const Variable& variable, Value value);

  // Control.
  void loop(Value begin, Value end, const std::function<void(Value)>& body);
  void branch(Value condition, const std::function<void()>& then,
              const std::function<void()>& otherwise = {});
  void return_if(Value condition, int status);
  /// Returns `status` if the call is cancelled. The code polls the cancellation only if `is_due`,
  /// which is seldom true.
  void return_if_stopped(Value is_due, int status);
  /// Calls another generated function, which takes no items and cannot fail. A vector of sizes
  /// stands for its lanes.
  void call_kernel(const std::string& name, std::span<const Pointer> buffers,
                   std::span<const Value> sizes, Pointer scratch);

  /// Ends the function with this status. The module lives as long as the emitter.
  llvm::Module& finish(int status);

 private:
  struct State;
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

}  // namespace frit::cpu
