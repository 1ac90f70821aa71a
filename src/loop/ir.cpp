#include "loop/ir.h"

#include <algorithm>

#include "base/ranges.h"

namespace frit::loop {

std::string_view op_name(Op op) {
  static constexpr std::array kNames = {
      "literal",      "index",      "accumulator", "load",    "store", "bind",       "check",
      "cast",         "bit_cast",   "select",      "mul_add", "dot",   "nibble_dot", "block_sum",
      "round_to_int", "narrow",     "neg",         "abs",     "not",   "sqrt",       "exp",
      "log",          "expm1",      "log1p",       "tanh",    "erf",   "sin",        "cos",
      "atan",         "round",      "floor",       "ceil",    "add",   "sub",        "mul",
      "div",          "fmod",       "pow",         "min",     "max",   "and",        "or",
      "xor",          "shift_left", "shift_right", "equal",   "less",  "less_equal",
  };
  static_assert(kNames.size() == static_cast<size_t>(Op::kLessEqual) + 1);
  return kNames.at(static_cast<size_t>(op));
}

bool Instruction::depends_on(Symbol symbol) const {
  return std::ranges::any_of(index, [&](const Expr& expr) { return expr.depends_on(symbol); });
}

int Stage::block_sum() const {
  const auto found = std::ranges::find(inner, Op::kBlockSum, &Instruction::op);
  return found == inner.end() ? kNone : static_cast<int>(found - inner.begin());
}

int Stage::product() const {
  const int sum = block_sum();
  return sum == kNone ? accumulators[0].term : inner[sum].operands[0];
}

Scalar identity(Op combine, DType type) {
  if (combine == Op::kAdd) return Scalar::from_integer(type, 0);
  if (combine == Op::kMul) return Scalar::from_integer(type, 1);
  return combine == Op::kMax ? Scalar::lowest(type) : Scalar::highest(type);
}

std::vector<Expr> extents(const std::vector<Axis>& axes) {
  return map_to_vector(axes, [](const Axis& axis) { return axis.extent; });
}

}  // namespace frit::loop
