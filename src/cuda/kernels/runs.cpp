#include "cuda/kernels/runs.h"

#include <algorithm>

#include "base/ranges.h"
#include "sym/substitute.h"

namespace frit::cuda {
namespace {

// A run fills one vector of 32-bit elements or of 16-bit elements. With 16 bytes, bodies would be
// written out too often.
constexpr int kUsualWidth = 4;
constexpr int kNarrowWidth = 8;
// Bounds the instructions of a body that is written out for each point, and so its registers.
constexpr int kMaxWrittenOut = 384;
// A float32 sum of this many runs does not drift, and a chunk ends within a millisecond.
constexpr int64_t kRunsInChunk = 256;

}  // namespace

bool is_along(const loop::Instruction& access, Symbol axis) {
  if (!access.is_access()) return false;
  const std::optional<sym::Linear> linear = sym::linear_in(access.index[0], axis);
  return linear && linear->stride == 1;
}

int run_width(std::span<const loop::Body* const> bodies, const Axis& axis) {
  int width = kUsualWidth;
  int size = 0;
  for (const loop::Body* body : bodies) {
    size += count_of(*body);
    for (const loop::Instruction& access : *body) {
      if (access.is_access() && access.depends_on(axis.index) && dtype_size(access.dtype) <= 2)
        width = kNarrowWidth;
    }
  }
  // On a short axis, a short last run would be much of the work.
  const int64_t extent = axis.extent.constant().value_or(INT64_MAX);
  while (width > 1 &&
         (width * size > kMaxWrittenOut || (extent % width != 0 && extent < 4 * width)))
    width /= 2;
  return width;
}

void visit_run(Scope& scope, const Axis& axis, int width, Value number, const RunVisitor& visit) {
  Emitter& e = scope.emitter();
  const Expr first = Expr(scope.name(number, sym::ceil_div(axis.extent, width))) * width;
  const auto whole = [&] { visit({axis.index, first, width}); };
  if (scope.facts().simplify(sym::mod(axis.extent, width)) == 0) {
    whole();
    return;
  }
  const Value left = scope.evaluate(axis.extent - first);
  e.branch(e.integer(width) <= left, whole, [&] {
    e.loop(e.integer(0), left,
           [&](Value point) { visit({axis.index, first + scope.name(point, width)}); });
  });
}

Runs::Runs(std::vector<Axis> axes, const loop::Body& body)
    : axes_(std::move(axes)),
      width_(axes_.empty() ? 1 : run_width(std::array{&body}, axes_.back())) {}

Expr Runs::count() const {
  std::vector<Expr> counts = extents(axes_);
  if (!counts.empty()) counts.back() = sym::ceil_div(counts.back(), width_);
  return sym::product(counts);
}

void Runs::visit(Scope& scope, Value position, const RunVisitor& visit) const {
  if (axes_.empty()) {
    visit({});
    return;
  }
  std::vector<Axis> axes = axes_;
  axes.back() = scope.new_axis(sym::ceil_div(axes_.back().extent, width_));
  scope.bind_point(axes, position);
  visit_run(scope, axes_.back(), width_, scope.evaluate(axes.back().index), visit);
}

void walk_in_chunks(Scope& scope, const Runs& runs, const Share& share, const RunVisitor& visit,
                    const std::function<void()>& between_chunks) {
  Emitter& e = scope.emitter();
  const Value count = scope.evaluate(runs.count());
  const auto walk = [&](Value begin, Value end) {
    scope.for_steps(begin, end, share.step,
                    [&](Value position) { runs.visit(scope, position, visit); });
  };
  if (scope.facts().proves(sym::at_most(runs.count(), kRunsInChunk))) {
    walk(share.first, count);
    return;
  }
  const Variable next = e.variable(share.first);
  e.repeat([&] {
    const Value begin = e.get(next);
    const Value end = lesser(begin + (share.step * e.integer(kRunsInChunk)), count);
    walk(begin, end);
    e.set(next, end);
    e.branch(end < count, [&] {
      if (between_chunks) between_chunks();
      e.set(next, select(scope.is_stopped(), count, end));
    });
    return e.get(next) < count;
  });
}

}  // namespace frit::cuda
