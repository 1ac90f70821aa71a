#include "loop/unrolling.h"

#include <algorithm>

namespace frit::loop {
namespace {

// The unrolled axes cover at most a 6 by 6 tile. The code grows with the number of points.
constexpr int64_t kMaxExtent = 6;
constexpr int64_t kMaxPoints = 36;
// A short reduction has at most 7 by 7 points.
constexpr int64_t kMaxShortPoints = 49;

// Whether the body compares the index itself with a number, for equality.
bool selects_on(const Body& body, Symbol index) {
  return std::ranges::any_of(body, [&](const Instruction& test) {
    if (test.op != Op::kEqual) return false;
    const Instruction& left = body[test.operands[0]];
    return left.op == Op::kIndex && left.index[0] == index &&
           body[test.operands[1]].op == Op::kLiteral;
  });
}

}  // namespace

std::vector<Axis> unrolled_axes(const Stage& stage) {
  std::vector<Axis> found;
  if (stage.kind != Stage::Kind::kMap) return found;
  int64_t points = 1;
  for (const Axis& axis : stage.axes) {
    const int64_t extent = axis.extent.constant().value_or(0);
    if (extent < 2 || extent > kMaxExtent || points * extent > kMaxPoints) continue;
    if (found.size() + 1 == stage.axes.size() || !selects_on(stage.body, axis.index)) continue;
    found.push_back(axis);
    points *= extent;
  }
  return found;
}

bool is_short_reduction(const Stage& stage) {
  const auto is_fixed = [](const Axis& axis) { return axis.extent.constant() > 0; };
  return stage.kind == Stage::Kind::kReduce && !stage.reduced.empty() &&
         std::ranges::all_of(stage.reduced, is_fixed) &&
         sym::product(extents(stage.reduced)).offset() <= kMaxShortPoints &&
         stage.reduced.back().extent.offset() <= kMaxWrittenOutTaps;
}

}  // namespace frit::loop
