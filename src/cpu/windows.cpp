#include "cpu/windows.h"

#include <algorithm>

#include "base/ranges.h"
#include "cpu/lanes.h"
#include "cpu/segments.h"
#include "loop/unrolling.h"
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

// The expressions that must not be negative for a mask to hold. Returns false if the mask is no
// conjunction of such conditions.
bool add_margins(const Body& body, int mask, std::vector<Expr>& margins) {
  const auto& [op, dtype, operands, ref, index, literal] = body[mask];
  if (op == Op::kLiteral) return literal.integer() != 0;
  if (op == Op::kAnd)
    return add_margins(body, operands[0], margins) && add_margins(body, operands[1], margins);
  const std::optional<Expr> margin = margin_of(body, mask);
  if (margin) margins.push_back(*margin);
  return margin.has_value();
}

// The mask that keeps a window's first load inside the image.
struct EdgeTest {
  int mask = loop::kNone;
  /// If none of these is negative, the mask holds in all the windows of the neighbours.
  std::vector<Expr> margins;
};

// Each margin is taken where it is least: at the first or the last point of each axis.
EdgeTest edge_test(const Stage& stage, Symbol row, Symbol along) {
  const auto load = std::ranges::find(stage.inner, Op::kLoad, &Instruction::op);
  if (load == stage.inner.end() || load->operands[0] == loop::kNone) return {};
  EdgeTest test{.mask = load->operands[0]};
  if (!add_margins(stage.inner, test.mask, test.margins)) return {};
  std::vector<Axis> axes = stage.reduced;
  axes.push_back({row, kNeighbours});
  for (Expr& margin : test.margins) {
    if (margin.depends_on(along)) return {};
    for (const auto& [index, extent] : axes) {
      const std::optional<sym::Linear> linear = sym::linear_in(margin, index);
      if (!linear || !linear->stride.constant()) return {};
      margin =
          (index == row ? margin : linear->base) + (sym::min(linear->stride, 0) * (extent - 1));
    }
  }
  return test;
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
Value are_clear(Scope& scope, const Axis& row, const EdgeTest& test) {
  Value is_clear = scope.evaluate(Expr(row.index) + kNeighbours) <= scope.evaluate(row.extent);
  for (const Expr& margin : test.margins)
    is_clear = is_clear & (scope.evaluate(0) <= scope.evaluate(margin));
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

void for_each_tap(Scope& scope, const Stage& stage, const std::function<void(const Body&)>& emit) {
  const bool is_small = sym::product(extents(stage.reduced)).offset() <= loop::kMaxWrittenOutTaps;
  const auto first_written = is_small ? stage.reduced.begin() : stage.reduced.end() - 1;
  const std::vector<Axis> written(first_written, stage.reduced.end());
  scope.for_each({stage.reduced.begin(), first_written}, [&] {
    for (int64_t tap = 0; tap < sym::product(extents(written)).offset(); ++tap) {
      Body body = stage.inner;
      const sym::Substitution point = point_at(written, tap);
      for (Instruction& instruction : body) {
        for (Expr& index : instruction.index) index = sym::substitute(index, point);
      }
      emit(body);
    }
  });
}

void for_each_window(Scope& scope, const Stage& stage, const Axis& along,
                     const std::function<void(const Stage&)>& emit) {
  const std::vector<Axis> others = without(stage.axes, along);
  if (others.empty() || !slides_along(stage, others.back())) {
    scope.for_each(others, [&] { emit(stage); });
    return;
  }
  Emitter& e = scope.emitter();
  const Axis& row = others.back();
  const EdgeTest test = edge_test(stage, row.index, along.index);
  const Stage inside = with_neighbours(
      test.mask == loop::kNone ? stage : with_mask_true(stage, test.mask), row.index);
  scope.for_each(without(others, row), [&] {
    const Variable done = e.variable(e.integer(0));
    scope.for_each(row, [&] {
      const Value here = scope.evaluate(row.index);
      const auto together = [&] {
        emit(inside);
        e.set(done, here + e.integer(kNeighbours));
      };
      e.branch(e.get(done) <= here,
               [&] { e.branch(are_clear(scope, row, test), together, [&] { emit(stage); }); });
    });
  });
}

}  // namespace frit::cpu
