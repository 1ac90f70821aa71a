#include "fusion/limits.h"

#include <algorithm>

#include "base/ranges.h"
#include "fusion/axes.h"
#include "loop/builder.h"

namespace frit::fusion {

Expr Limits::length(const loop::Axis& axis) const {
  Expr end = axis.extent;
  for (const Limit& limit : ranges) {
    if (limit.axis == axis.index && !limit.is_loose) end = sym::min(end, limit.end);
  }
  return end;
}

bool Limits::pins(Symbol axis) const {
  return std::ranges::any_of(lookups, [&](const Lookup& lookup) {
    return !lookup.over_tile && lookup.load.depends_on(axis);
  });
}

bool Limits::are_uniform() const {
  return std::ranges::all_of(lookups, [](const Lookup& lookup) {
    return !lookup.over_tile && std::ranges::all_of(lookup.load.index, is_of_sizes);
  });
}

void Limits::add(const Limits& other, const sym::Substitution& axes) {
  for (Lookup lookup : other.lookups) {
    for (Expr& index : lookup.load.index) index = sym::substitute(index, axes);
    append_unique(lookups, lookup);
  }
  for (Limit limit : other.ranges) {
    limit.axis = *sym::substitute(limit.axis, axes).symbol();
    append_unique(ranges, limit);
  }
}

Limits Limits::without_loose() const {
  Limits exact = *this;
  std::erase_if(exact.ranges, [](const Limit& limit) { return limit.is_loose; });
  return exact;
}

Stage lookup_stage(const Lookup& lookup, std::vector<loop::Axis> tile, sym::Facts& facts) {
  loop::Builder body(facts);
  loop::Value found = body.accumulator(0, DType::kInt64);
  // A tile with no rows leaves the accumulator at its identity.
  if (lookup.over_tile) {
    found = apply(Op::kMax, apply(Op::kMin, found, body.index(sym::kMaxSize - 1)), found.like(0));
  }
  body.add({.op = Op::kBind,
            .dtype = DType::kInt64,
            .operands = {found.id, loop::kNone, loop::kNone},
            .index = {lookup.symbol}});
  return {.kind = Stage::Kind::kLookup,
          .reduced = std::move(tile),
          .inner = {lookup.load},
          .accumulators = {{lookup.over_tile.value_or(Op::kMin), 0}},
          .body = body.body()};
}

void apply_limits(Stage& stage, const Limits& limits, int64_t alignment, sym::Facts& facts) {
  sym::Substitution moved;
  for (std::vector<loop::Axis>* axes : {&stage.axes, &stage.reduced}) {
    for (loop::Axis& axis : *axes) {
      Expr first;
      Expr end = axis.extent;
      for (const Limit& limit : limits.ranges) {
        if (limit.axis != axis.index) continue;
        if (limit.first != 0) first = sym::floor_div(limit.first, alignment) * alignment;
        end = sym::min(end, limit.end);
      }
      if (end == axis.extent) continue;
      const Expr length = facts.simplify(sym::max(end - first, 0));
      const Symbol index = facts.new_index(length);
      moved[axis.index] = first + index;
      axis = {index, length};
    }
  }
  if (moved.empty()) return;
  for_each_expr(stage, [&](Expr& expr) { expr = sym::substitute(expr, moved); });
}

}  // namespace frit::fusion
