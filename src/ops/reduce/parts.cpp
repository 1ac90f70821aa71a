#include "ops/reduce/parts.h"

#include <algorithm>

namespace frit::ops {
namespace {

// One block of threads reduces this many elements in about the time of one more launch.
constexpr int64_t kElementsInPart = 16384;
// Enough parts for several blocks on each multiprocessor.
constexpr int64_t kMaxParts = 512;
// More rows than this may be the heads of attention, whose reductions have to stay whole.
constexpr int64_t kMaxRows = 3;
// More columns than this keep the threads busy by themselves.
constexpr int64_t kMaxColumns = 2048;
// Parts start at whole vectors.
constexpr int64_t kPartAlignment = 8;

}  // namespace

Op combination_of(std::string_view how) {
  if (how == "max") return Op::kMax;
  if (how == "min") return Op::kMin;
  return how == "prod" ? Op::kMul : Op::kAdd;
}

std::optional<Handle> reduce_in_parts(Handle x, std::string_view how, const Integers& axes) {
  Shape shape = x.shape();
  const auto [first, last] = std::ranges::minmax(axes);
  const Expr rows = sym::product(std::span(shape).first(first));
  const Expr length = sym::product(std::span(shape).subspan(first, last + 1 - first));
  const Expr columns = sym::product(std::span(shape).subspan(last + 1));
  const sym::Facts& facts = x.builder->env().facts();
  if (last - first + 1 != std::ssize(axes) || !facts.proves(sym::at_most(rows, kMaxRows)) ||
      !facts.proves(sym::at_most(columns, kMaxColumns)) ||
      facts.proves(sym::at_most(length, kElementsInPart))) {
    return std::nullopt;
  }

  const Expr parts = sym::clamp(sym::floor_div(length * columns, kElementsInPart), 1, kMaxParts);
  const Expr part = sym::align(sym::ceil_div(length, parts), kPartAlignment);
  const Handle wide = widen(x);
  const Handle neutral = x.builder->scalar(identity(combination_of(how), wide.dtype()));
  const Handle padded = pad(reshape(wide, {rows, length, columns}), neutral, {0, 0, 0},
                            {0, (parts * part) - length, 0});
  const std::string_view step = how == "mean" ? "sum" : how;
  Handle total =
      reduce(reduce(reshape(padded, {rows, parts, part, columns}), step, {2}), step, {1});
  if (how == "mean") {
    // The mean of nothing is NaN, or else 0.
    total = total / size_value(*x.builder, is_float(x.dtype()) ? length : sym::max(length, 1),
                               total.dtype());
  }
  for (const int64_t axis : axes) shape[axis] = 1;
  return reshape(cast(total, x.dtype()), shape);
}

}  // namespace frit::ops
