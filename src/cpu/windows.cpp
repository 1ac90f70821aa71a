#include "cpu/windows.h"

#include <algorithm>

#include "base/ranges.h"
#include "cpu/body.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Body;
using loop::Instruction;
using loop::Op;
using loop::Stage;

// Three 3 by 3 windows side by side load 24 vectors in place of 54. More neighbours would leave
// more of a narrow image to the slow code, which takes one point at a time.
constexpr int kNeighbours = 3;
// Past this many instructions, the loads no longer matter, and the copies would only take long to
// compile.
constexpr int kMaxInstructions = 56;

// The stage's first mask with all the instructions before the mask, if none of them depends on
// `along`.
Body edge_test(const Stage& stage, Symbol along) {
  const auto load = std::ranges::find(stage.inner, Op::kLoad, &Instruction::op);
  if (load == stage.inner.end() || load->operands[0] == loop::kNone) return {};
  const Body test(stage.inner.begin(), stage.inner.begin() + load->operands[0] + 1);
  const auto varies = [&](const Instruction& each) { return each.depends_on(along); };
  return std::ranges::none_of(test, varies) ? test : Body();
}

Stage with_mask_true(Stage stage, int mask) {
  stage.inner[mask] = {.op = Op::kLiteral, .literal = Scalar::highest(DType::kBool)};
  for (Instruction& load : stage.inner) {
    if (load.op == Op::kLoad && load.operands[0] == mask) load.operands[0] = loop::kNone;
  }
  return stage;
}

// Appends the body as it is `shift` points further along.
void append_shifted(Body& target, const Body& body, Symbol index, int shift,
                    int first_accumulator) {
  const int start = count_of(target);
  for (Instruction instruction : body) {
    for (int& operand : instruction.operands) operand += operand == loop::kNone ? 0 : start;
    for (Expr& expr : instruction.index)
      expr = sym::substitute(expr, {{index, Expr(index) + shift}});
    if (instruction.op == Op::kAccumulator) instruction.ref += first_accumulator;
    target.push_back(std::move(instruction));
  }
}

Stage with_neighbours(const Stage& stage, Symbol index) {
  Stage all{.kind = stage.kind, .axes = stage.axes, .reduced = stage.reduced};
  for (int shift = 0; shift < kNeighbours; ++shift) {
    append_shifted(all.body, stage.body, index, shift, count_of(all.accumulators));
    for (const auto& [combine, term] : stage.accumulators) {
      all.accumulators.push_back({combine, count_of(all.inner) + term});
    }
    append_shifted(all.inner, stage.inner, index, shift, 0);
  }
  return all;
}

// Whether the neighbours from this point on all exist, and no neighbour's window meets an edge.
Value are_clear(Scope& scope, const Stage& stage, const Axis& row, const Body& test) {
  Value is_clear = scope.evaluate(Expr(row.index) + kNeighbours) <= scope.evaluate(row.extent);
  for (int shift = 0; shift < kNeighbours && !test.empty(); ++shift) {
    Body shifted;
    append_shifted(shifted, test, row.index, shift, 0);
    scope.write_out(stage.reduced,
                    [&] { is_clear = is_clear & *emit_body(scope, shifted, {}, nullptr).back(); });
  }
  return is_clear;
}

// Whether the stage is short, and its loads slide along the axis.
bool slides_along(const Stage& stage, const Axis& row) {
  bool binds = false;
  for_each_instruction(stage, [&](const Instruction& each) {
    binds |= each.op == Op::kBind || each.op == Op::kCheck;
  });
  const auto is_weight_or_edge = [&](const Instruction& load) {
    return load.op == Op::kLoad && (load.operands[0] != loop::kNone || !load.depends_on(row.index));
  };
  return !binds && count_of(stage.inner) + count_of(stage.body) <= kMaxInstructions &&
         std::ranges::any_of(stage.inner, is_weight_or_edge);
}

}  // namespace

void for_each_window(Scope& scope, const Stage& stage, const Axis& along,
                     const std::function<void(const Stage&)>& emit) {
  const std::vector<Axis> others = without(stage.axes, along);
  if (others.empty() || !slides_along(stage, others.back())) {
    scope.for_each(others, [&] { emit(stage); });
    return;
  }
  Emitter& e = scope.emitter();
  const Axis& row = others.back();
  const Body test = edge_test(stage, along.index);
  const Stage inside =
      with_neighbours(test.empty() ? stage : with_mask_true(stage, count_of(test) - 1), row.index);
  scope.for_each(without(others, row), [&] {
    const Variable done = e.variable(e.integer(0));
    scope.for_each(row, [&] {
      const Value here = scope.evaluate(row.index);
      const auto together = [&] {
        emit(inside);
        e.set(done, here + e.integer(kNeighbours));
      };
      e.branch(e.get(done) <= here, [&] {
        e.branch(are_clear(scope, stage, row, test), together, [&] { emit(stage); });
      });
    });
  });
}

}  // namespace frit::cpu
