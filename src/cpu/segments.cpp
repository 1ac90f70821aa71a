#include "cpu/segments.h"

#include <algorithm>
#include <set>

#include "base/ranges.h"
#include "loop/index_tests.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Body;
using loop::Instruction;
using loop::Op;
using loop::Stage;

// Each run repeats whatever follows the Concat. All the runs together may have this many
// instructions, which LLVM compiles in about a fifth of a second.
constexpr int kMaxRunInstructions = 1280;
// A function such as exp becomes some tens of instructions.
constexpr int kFunctionInstructions = 32;

int generated_size(const Body& body) {
  int size = 0;
  for (const Instruction& each : body) {
    const bool is_function = (each.op >= Op::kExp && each.op <= Op::kAtan) || each.op == Op::kPow ||
                             each.op == Op::kFmod;
    size += is_function ? kFunctionInstructions : 1;
  }
  return size;
}

// The points of the axis at which a comparison changes, and the two ends.
std::set<int64_t> boundaries(const Body& body, const Axis& axis) {
  std::set<int64_t> found{0, axis.extent.offset()};
  for (int id = 0; id < count_of(body); ++id) {
    const std::optional<Expr> margin = margin_of(body, id);
    const auto linear = margin ? sym::linear_in(*margin, axis.index) : std::nullopt;
    if (!linear || !linear->base.constant() || (linear->stride != 1 && linear->stride != -1))
      continue;
    const int64_t point = linear->stride == 1 ? -linear->base.offset() : linear->base.offset() + 1;
    found.insert(std::clamp<int64_t>(point, 0, axis.extent.offset()));
  }
  return found;
}

}  // namespace

std::vector<Stage> segments(Scope& scope, const Stage& stage, const Axis& axis) {
  if (stage.kind != Stage::Kind::kMap || !axis.extent.constant() ||
      std::ranges::any_of(stage.body, loop::has_effect)) {
    return {};
  }
  const std::set<int64_t> points = boundaries(stage.body, axis);
  // Runs of less than a vector gain nothing.
  const int64_t count = count_of(points) - 1;
  if (count < 2 || axis.extent.offset() < count * scope.blocking().lanes) return {};
  std::vector<Stage> found;
  int size = 0;
  for (auto start = points.begin(), end = std::next(start); end != points.end(); ++start, ++end) {
    const Axis run = scope.new_axis(*end - *start);
    Stage& segment = found.emplace_back(stage);
    *std::ranges::find(segment.axes, axis.index, &Axis::index) = run;
    for_each_expr(segment, [&](Expr& expr) {
      expr = sym::substitute(expr, {{axis.index, Expr(run.index) + *start}});
    });
    decide_tests(segment, scope.facts());
    size += generated_size(segment.body);
    if (size > kMaxRunInstructions) return {};
  }
  return found;
}

}  // namespace frit::cpu
