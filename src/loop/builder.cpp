#include "loop/builder.h"

#include <utility>

#include "base/ranges.h"

namespace frit::loop {
namespace {

std::optional<bool> known_truth(Value value) {
  const Instruction& instruction = value.instruction();
  if (instruction.op != Op::kLiteral || instruction.dtype != DType::kBool) return std::nullopt;
  return instruction.literal.integer() != 0;
}

}  // namespace

const Instruction& Value::instruction() const { return builder->body()[id]; }

Value Value::like(double number) const {
  return builder->literal(Scalar::from_real(type(), number));
}

Value Builder::literal(Scalar value) {
  const DType type = compute_type(value.dtype());
  return add({.op = Op::kLiteral, .dtype = type, .literal = value.cast(type)});
}

Value Builder::index(const Expr& expr) {
  const Expr simple = facts_->simplify(expr);
  if (simple.constant()) return literal(Scalar::from_integer(DType::kInt64, simple.offset()));
  return add({.op = Op::kIndex, .dtype = DType::kInt64, .index = {simple}});
}

Value Builder::test(const sym::Condition& condition) {
  if (const sym::Truth truth = facts_->prove(condition); truth != sym::Truth::kUnknown) {
    return literal(Scalar::from_integer(DType::kBool, truth == sym::Truth::kYes ? 1 : 0));
  }
  const Value left = index(condition.left);
  const Value right = index(condition.right);
  if (condition.relation == sym::Condition::Relation::kAtMost) return left <= right;
  const Value same = equal(left, right);
  return condition.relation == sym::Condition::Relation::kEqual ? same : !same;
}

Value Builder::accumulator(int ref, DType type) {
  return add({.op = Op::kAccumulator, .dtype = type, .ref = ref});
}

Value Builder::load(int buffer, DType dtype, std::vector<Expr> index, std::optional<Value> mask) {
  const std::optional<bool> always = mask ? known_truth(*mask) : true;
  if (always == false) return literal(Scalar::from_integer(dtype, 0));
  return add({.op = Op::kLoad,
              .dtype = dtype,
              .operands = {always ? kNone : mask->id, kNone, kNone},
              .ref = buffer,
              .index = std::move(index)});
}

void Builder::store(int buffer, DType dtype, std::vector<Expr> index, Value value,
                    std::optional<Value> mask) {
  const bool is_masked = mask && known_truth(*mask) != true;
  add({.op = Op::kStore,
       .dtype = dtype,
       .operands = {value.id, is_masked ? mask->id : kNone, kNone},
       .ref = buffer,
       .index = std::move(index)});
}

Expr Builder::bind(Value value, const Expr& extent) {
  for (const Instruction& known : body_) {
    if (known.op != Op::kBind || known.operands[0] != value.id) continue;
    if (facts_->extent(*known.index[0].symbol()) == extent) return known.index[0];
  }
  const Symbol symbol = facts_->new_index(extent);
  add({.op = Op::kBind,
       .dtype = DType::kInt64,
       .operands = {value.id, kNone, kNone},
       .index = {symbol}});
  return symbol;
}

void Builder::check(Value condition, int fault) {
  if (known_truth(condition) == true) return;
  add({.op = Op::kCheck, .operands = {condition.id, kNone, kNone}, .ref = fault});
}

Value Builder::add(Instruction instruction) {
  instruction.index = facts_->simplify(instruction.index);
  return {.builder = this, .id = position_or_append(body_, instruction)};
}

Value apply(Op op, Value operand) {
  const DType type = op == Op::kRoundToInt ? DType::kInt32 : operand.type();
  return operand.builder->add({.op = op, .dtype = type, .operands = {operand.id, kNone, kNone}});
}

Value apply(Op op, Value a, Value b) {
  if (op == Op::kAnd && known_truth(a)) return *known_truth(a) ? b : a;
  if (op == Op::kAnd && known_truth(b)) return *known_truth(b) ? a : b;
  DType type = is_comparison(op) ? DType::kBool : a.type();
  if (is_dot(op)) type = DType::kInt32;
  return a.builder->add({.op = op, .dtype = type, .operands = {a.id, b.id, kNone}});
}

Value cast(Value value, DType dtype) {
  if (is_coded(dtype)) dtype = compute_type(dtype);
  if (value.type() == dtype) return value;
  return value.builder->add(
      {.op = Op::kCast, .dtype = dtype, .operands = {value.id, kNone, kNone}});
}

Value bit_cast(Value value, DType dtype) {
  if (value.type() == dtype) return value;
  return value.builder->add(
      {.op = Op::kBitCast, .dtype = dtype, .operands = {value.id, kNone, kNone}});
}

Value narrow(Value value, DType dtype) {
  return value.builder->add(
      {.op = Op::kNarrow, .dtype = dtype, .operands = {value.id, kNone, kNone}});
}

Value multiply_add(Value a, Value b, Value c) {
  return a.builder->add({.op = Op::kMulAdd, .dtype = a.type(), .operands = {a.id, b.id, c.id}});
}

Value select(Value condition, Value then, Value otherwise) {
  if (const std::optional<bool> truth = known_truth(condition)) return *truth ? then : otherwise;
  return condition.builder->add(
      {.op = Op::kSelect, .dtype = then.type(), .operands = {condition.id, then.id, otherwise.id}});
}

}  // namespace frit::loop
