#include "cpu/lanes.h"

#include <algorithm>

#include "loop/picks.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;

constexpr int kMaxUnroll = 4;
// A reduction's inner body is taken to run this many times for each run of the stage's `body`.
constexpr int kInnerWeight = 8;

Lanes make_lanes(Scope& scope, const Axis& axis, int width) {
  return {.axis = axis.index,
          .step = scope.facts().new_index(sym::kMaxSize),
          .lane = scope.facts().new_index(width),
          .width = width};
}

// A tile's extent is a minimum of two expressions, so this function looks inside a minimum.
bool is_multiple(const Expr& expr, int64_t factor) {
  const sym::Atom atom = expr.atom();
  if (atom && atom->kind == sym::AtomKind::kMin) {
    return is_multiple(atom->left, factor) && is_multiple(atom->right, factor);
  }
  return sym::mod(expr, factor) == 0;
}

// How many instructions the body's accesses take for `width` points along the axis.
int access_cost(Scope& scope, const loop::Body& body, const Axis& axis, int width) {
  const Lanes lanes = make_lanes(scope, axis, width);
  int cost = 0;
  for (const loop::Instruction& access : body) {
    if (!access.is_access()) continue;
    const Expr offset = lanes.spread(scope, access.index[0]);
    const auto linear = sym::linear_in(offset, lanes.lane);
    const int vectors = width / scope.blocking().lanes;
    if (linear && (linear->stride == 0 || linear->stride == 1)) {
      cost += vectors;
      continue;
    }
    const auto picks =
        access.op == loop::Op::kLoad ? loop::find_picks(offset, lanes.lane, width) : std::nullopt;
    // A shuffle of several vectors at once takes many instructions.
    cost += picks && vectors == 1 ? std::min(2 + (2 * picks->shifts.back() / width), width) : width;
  }
  return cost;
}

int stage_cost(Scope& scope, const loop::Stage& stage, const VectorChoice& choice, int width) {
  const auto accesses =
      static_cast<int>(std::ranges::count_if(stage.body, &loop::Instruction::is_access));
  const int finishing =
      choice.is_reduced ? accesses * width : access_cost(scope, stage.body, choice.axis, width);
  return finishing + (kInnerWeight * access_cost(scope, stage.inner, choice.axis, width));
}

}  // namespace

Expr Lanes::spread(Scope& scope, const Expr& expr) const {
  return scope.facts().simplify(sym::substitute(expr, {{axis, (Expr(step) * width) + lane}}));
}

std::optional<Expr> lane_stride(Scope& scope, const Expr& offset, const Axis& axis) {
  const Lanes lanes = make_lanes(scope, axis, scope.blocking().lanes);
  const auto linear = sym::linear_in(lanes.spread(scope, offset), lanes.lane);
  return linear ? std::optional(linear->stride) : std::nullopt;
}

std::vector<Axis> without(std::vector<Axis> axes, const Axis& removed) {
  std::erase_if(axes, [&](const Axis& axis) { return axis.index == removed.index; });
  return axes;
}

void vector_loop(Scope& scope, const Axis& axis, int unroll,
                 const std::function<void(const Lanes&)>& body) {
  Emitter& e = scope.emitter();
  const int narrow = scope.blocking().lanes;
  const auto emit_step = [&](int width, Value step, const Mask& mask) {
    Lanes lanes = make_lanes(scope, axis, width);
    lanes.mask = mask;
    lanes.count = sym::mod(axis.extent, narrow);
    scope.bind(lanes.step, step);
    scope.bind(lanes.lane, e.iota(DType::kInt64, width));
    body(lanes);
  };
  const auto steps_of = [&](int width) {
    return scope.evaluate(sym::floor_div(axis.extent, width));
  };
  const auto emit_steps = [&](int width, Value first) {
    e.loop(first, steps_of(width), [&](Value step) { emit_step(width, step, {}); });
  };

  const int wide = narrow * unroll;
  if (scope.facts().range(axis.extent).high >= wide) emit_steps(wide, e.integer(0));
  if (is_multiple(axis.extent, wide)) return;
  if (unroll > 1) emit_steps(narrow, steps_of(wide) * e.integer(unroll));
  if (is_multiple(axis.extent, narrow)) return;
  const Value left = e.convert(scope.evaluate(sym::mod(axis.extent, narrow)), DType::kInt32);
  e.branch(left.like(0) < left,
           [&] { emit_step(narrow, steps_of(narrow), e.iota(DType::kInt32, narrow) < left); });
}

std::optional<VectorChoice> choose_vector_axis(Scope& scope, const loop::Stage& stage) {
  std::vector<VectorChoice> choices;
  for (const Axis& axis : stage.axes) choices.push_back({axis, false});
  for (const Axis& axis : stage.reduced) choices.push_back({axis, true});
  // Of equal choices the last is taken, and a window's vectors do best along its last parallel
  // axis.
  if (stage.is_window) std::ranges::stable_partition(choices, &VectorChoice::is_reduced);

  const int lanes = scope.blocking().lanes;
  std::optional<VectorChoice> best;
  double least = 0;
  for (const VectorChoice& choice : choices) {
    const int64_t filled =
        std::clamp<int64_t>(scope.facts().range(choice.axis.extent).high, 1, lanes);
    const double cost = stage_cost(scope, stage, choice, lanes) / static_cast<double>(filled);
    if (best && cost > least) continue;
    best = choice;
    least = cost;
  }
  if (!best) return best;
  const int single = stage_cost(scope, stage, *best, lanes);
  for (int unroll = 2; unroll <= kMaxUnroll; unroll *= 2) {
    if (stage_cost(scope, stage, *best, lanes * unroll) > single * unroll) break;
    best->max_unroll = unroll;
  }
  return best;
}

}  // namespace frit::cpu
