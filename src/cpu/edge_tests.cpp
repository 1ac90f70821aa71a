#include "cpu/edge_tests.h"

#include <algorithm>

#include "loop/index_tests.h"

namespace frit::cpu {
namespace {

using loop::Instruction;
using loop::Op;

// Larger steps are left their tests, so that no product of steps overflows.
constexpr int64_t kMaxStep = int64_t{1} << 20;

Instruction truth(bool value) {
  return {.op = Op::kLiteral, .literal = Scalar::from_integer(DType::kBool, value ? 1 : 0)};
}

}  // namespace

EdgeTests::EdgeTests(const loop::Stage& window, Symbol along, std::optional<Symbol> row,
                     int neighbours)
    : window_(window), along_(along), row_(row), neighbours_(neighbours) {
  const auto load = std::ranges::find(window.inner, Op::kLoad, &Instruction::op);
  // A margin could depend on an index that only the body binds.
  if (load == window.inner.end() || load->operands[0] == loop::kNone ||
      std::ranges::count(window.inner, Op::kBind, &Instruction::op) > 0) {
    return;
  }
  mask_ = load->operands[0];
  add_tests(mask_);
}

void EdgeTests::add_tests(int mask) {
  const Instruction& test = window_.inner[mask];
  if (test.op == Op::kAnd) {
    add_tests(test.operands[0]);
    add_tests(test.operands[1]);
    return;
  }
  const std::optional<Expr> margin = margin_of(window_.inner, mask);
  if (!margin || margin->depends_on(along_)) return;
  if (row_ && margin->depends_on(*row_)) {
    add_side_test(mask, *margin);
  } else if (!margin->depends_on(window_.reduced.back().index)) {
    row_tests_.push_back(mask);
    row_margins_.push_back(*margin);
  }
}

// Padding is seldom wider than half a window. So the loads within that reach of the block's end
// keep their test, and one test for the block covers all the other loads.
void EdgeTests::add_side_test(int comparison, const Expr& margin) {
  const auto& [tap, taps] = window_.reduced.back();
  const auto by_row = sym::linear_in(margin, *row_);
  const auto by_tap = sym::linear_in(margin, tap);
  const auto is_small = [](const Expr& number) {
    return number.constant() && number.offset() >= -kMaxStep && number.offset() <= kMaxStep;
  };
  if (!by_row || !by_tap || !is_small(by_row->stride) || !is_small(by_tap->stride) ||
      !is_small(taps)) {
    return;
  }
  const auto moves = [&](const loop::Axis& axis) { return by_tap->base.depends_on(axis.index); };
  if (std::ranges::any_of(window_.reduced, moves)) return;
  SideTest side{comparison, by_row->stride.offset(), by_tap->stride.offset()};
  side.least = std::min<int64_t>(side.per_neighbour * (neighbours_ - 1), 0) +
               std::min<int64_t>(side.per_tap * (taps.offset() - 1), 0);
  side.reach = std::abs(side.per_tap) * (taps.offset() / 2);
  side_tests_.push_back(side);
  block_margins_.push_back(by_tap->base + side.least + side.reach);
}

loop::Body EdgeTests::inner_at(int neighbour, const Expr& tap) const {
  loop::Body body = window_.inner;
  for (const int id : row_tests_) body[id] = truth(true);
  for (const auto& [comparison, per_neighbour, per_tap, least, reach] : side_tests_) {
    if (tap.constant() && (per_neighbour * neighbour) + (per_tap * tap.offset()) - least >= reach) {
      body[comparison] = truth(true);
    }
  }
  return body;
}

loop::Body EdgeTests::inner_outside() const {
  loop::Body body = window_.inner;
  body[mask_] = truth(false);
  return body;
}

Value none_is_negative(Scope& scope, const std::vector<Expr>& margins) {
  Value all = scope.emitter().constant(Scalar::highest(DType::kBool));
  for (const Expr& margin : margins) all = all & (scope.evaluate(0) <= scope.evaluate(margin));
  return all;
}

loop::Body with_masks_decided(loop::Body body) {
  const auto is = [&](int id, bool value) { return id != loop::kNone && body[id] == truth(value); };
  for (Instruction& each : body) {
    const auto [first, second, third] = each.operands;
    if (each.op == Op::kAnd && is(first, true) && is(second, true)) each = truth(true);
    if (each.op != Op::kLoad) continue;
    if (is(first, true)) each.operands[0] = loop::kNone;
    if (is(first, false)) {
      each = {.op = Op::kLiteral,
              .dtype = each.type(),
              .literal = Scalar::from_integer(each.type(), 0)};
    }
  }
  return body;
}

}  // namespace frit::cpu
