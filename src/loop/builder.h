// Writes a body with ordinary arithmetic syntax, and never writes the same instruction twice.
#pragma once

#include <optional>
#include <vector>

#include "loop/ir.h"
#include "sym/facts.h"

namespace frit::loop {

class Builder;

/// The result of an instruction.
struct Value {
  Builder* builder = nullptr;
  int id = kNone;

  const Instruction& instruction() const;
  DType type() const { return instruction().type(); }
  /// A literal of this value's type.
  Value like(double number) const;
};

class Builder {
 public:
  /// Indices are simplified with `facts`, which also numbers the symbols that `bind` makes.
  explicit Builder(sym::Facts& facts) : facts_(&facts) {}
  // Values point to their builder.
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Value literal(Scalar value);
  Value index(const Expr& expr);
  /// Whether the condition holds, as a bool. The result is a literal if the facts decide the
  /// condition.
  Value test(const sym::Condition& condition);
  Value accumulator(int ref, DType type);
  Value load(int buffer, DType dtype, std::vector<Expr> index, std::optional<Value> mask = {});
  void store(int buffer, DType dtype, std::vector<Expr> index, Value value,
             std::optional<Value> mask = {});
  /// Lets data serve as an index. The caller has checked that `value` is below `extent`.
  Expr bind(Value value, const Expr& extent);
  void check(Value condition, int fault);

  Value add(Instruction instruction);
  const Body& body() const { return body_; }
  sym::Facts& facts() const { return *facts_; }

 private:
  sym::Facts* facts_;
  Body body_;
};

Value apply(Op op, Value operand);
Value apply(Op op, Value a, Value b);
/// A cast to a coded dtype takes the value for a code.
Value cast(Value value, DType dtype);
Value bit_cast(Value value, DType dtype);
Value narrow(Value value, DType dtype);
Value multiply_add(Value a, Value b, Value c);
Value select(Value condition, Value then, Value otherwise);

inline Value operator-(Value a) { return apply(Op::kNeg, a); }
inline Value operator!(Value a) { return apply(Op::kNot, a); }
inline Value operator+(Value a, Value b) { return apply(Op::kAdd, a, b); }
inline Value operator-(Value a, Value b) { return apply(Op::kSub, a, b); }
inline Value operator*(Value a, Value b) { return apply(Op::kMul, a, b); }
inline Value operator/(Value a, Value b) { return apply(Op::kDiv, a, b); }
inline Value operator&(Value a, Value b) { return apply(Op::kAnd, a, b); }
inline Value operator|(Value a, Value b) { return apply(Op::kOr, a, b); }
inline Value operator^(Value a, Value b) { return apply(Op::kXor, a, b); }
inline Value operator<<(Value a, Value b) { return apply(Op::kShiftLeft, a, b); }
inline Value operator>>(Value a, Value b) { return apply(Op::kShiftRight, a, b); }
inline Value operator<(Value a, Value b) { return apply(Op::kLess, a, b); }
inline Value operator<=(Value a, Value b) { return apply(Op::kLessEqual, a, b); }
inline Value equal(Value a, Value b) { return apply(Op::kEqual, a, b); }

}  // namespace frit::loop
