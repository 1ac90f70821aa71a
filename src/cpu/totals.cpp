#include "cpu/totals.h"

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cpu/chunks.h"
#include "loop/arguments.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Stage;

// Only a reduction or an update can have far more points than memory has elements, and so keep one
// item going for hours. Such a stage polls the cancellation after about this many points.
constexpr int64_t kPointsPerPoll = int64_t{1} << 22;

// Cuts the reduced axes, from `first` inwards, so that `reduce` sees at most `limit` points at a
// time.
std::vector<Value> in_chunks(Scope& scope, const Stage& stage, int first, int64_t limit, int width,
                             const Reducer& reduce) {
  const std::vector<Expr> all = extents(stage.reduced);
  const std::span<const Expr> rest = std::span(all).subspan(first);
  if (scope.facts().range(sym::product(rest)).high <= limit) return reduce(stage);

  const Axis& whole = stage.reduced[first];
  const Expr inner = sym::product(rest.subspan(1));
  const Expr length = chunk_length(limit, inner);
  // An empty tensor may still have any number of rows.
  const Axis chunks = scope.new_axis(sym::ceil_div(whole.extent, length) * sym::min(inner, 1));
  const Expr start = length * chunks.index;
  Stage chunk = stage;
  chunk.reduced[first] = scope.new_axis(sym::min(length, whole.extent - start));
  for (loop::Instruction& instruction : chunk.inner) {
    for (Expr& index : instruction.index) {
      index = sym::substitute(index, {{whole.index, start + chunk.reduced[first].index}});
    }
  }
  const Totals totals(scope.emitter(), stage, width);
  scope.for_each(chunks,
                 [&] { totals.add(in_chunks(scope, chunk, first + 1, limit, width, reduce)); });
  return totals.values();
}

}  // namespace

Totals::Totals(Emitter& emitter, const Stage& stage, int width) : e_(emitter), stage_(stage) {
  for (const auto& [combine, term] : stage.accumulators) {
    const Value start = e_.constant(identity(combine, stage.inner[term].type()));
    variables_.push_back(e_.variable(e_.broadcast(start, width)));
  }
}

void Totals::add(const std::vector<Value>& terms) const {
  for (int i = 0; i < count_of(variables_); ++i) {
    e_.set(variables_[i],
           emit_binary(stage_.accumulators[i].combine, terms[i], e_.get(variables_[i])));
  }
}

void Totals::add(const EmittedValues& inner, const Mask& mask) const {
  for (int i = 0; i < count_of(variables_); ++i) {
    const auto [combine, term] = stage_.accumulators[i];
    const auto [left, right, unused] = stage_.inner[term].operands;
    const Value before = e_.get(variables_[i]);
    const loop::Op op = stage_.inner[term].op;
    const bool sums = combine == loop::Op::kAdd;
    const Value after = sums && op == loop::Op::kMul
                            ? e_.multiply_add(*inner[left], *inner[right], before)
                        : sums && is_dot(op) ? emit_dot(op, *inner[left], *inner[right], before)
                                             : emit_binary(combine, *inner[term], before);
    e_.set(variables_[i], mask ? select(*mask, after, before) : after);
  }
}

std::vector<Value> Totals::values() const {
  return map_to_vector(variables_, [&](const Variable& variable) { return e_.get(variable); });
}

PollCounter::PollCounter(Scope& scope, const Stage& stage) : e_(scope.emitter()) {
  const Expr points = sym::product(extents(stage.reduced));
  if (scope.facts().range(points).high > kPointsPerPoll) count_ = e_.variable(e_.integer(0));
}

void PollCounter::count(int64_t points) const {
  if (!count_) return;
  const Value count = e_.get(*count_) + e_.integer(points);
  const Value is_due = e_.integer(kPointsPerPoll) <= count;
  e_.set(*count_, select(is_due, e_.integer(0), count));
  e_.return_if_stopped(is_due, loop::kStopped);
}

std::vector<Value> reduce_all(Scope& scope, const Stage& stage, int64_t limit, int width,
                              const Reducer& reduce) {
  const PollCounter poll_counter(scope, stage);
  return in_chunks(scope, stage, 0, limit, width, [&](const Stage& chunk) {
    poll_counter.count(limit);
    return reduce(chunk);
  });
}

}  // namespace frit::cpu
