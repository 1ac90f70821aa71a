// Maps, reductions and updates. The vectors run either along a parallel axis, with each lane a
// reduction of its own, or along a reduced axis, with the lanes combined at the end.
#include <algorithm>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cpu/body.h"
#include "cpu/chunks.h"
#include "cpu/segments.h"
#include "cpu/stages.h"
#include "cpu/windows.h"
#include "loop/arguments.h"
#include "loop/unrolling.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Stage;

// Independent vectors hide the latency of a chain of additions or of a polynomial. Past this many
// instructions in flight, more vectors only spill registers and take longer to compile.
constexpr int kMaxUnrolledInstructions = 48;

// Only a reduction or an update can have far more points than memory has elements, and so keep one
// item going for hours. Such a stage polls the cancellation after about this many points.
constexpr int64_t kPointsPerPoll = int64_t{1} << 22;

// Counts the iterations of a loop nest, each of a given number of points, and polls the
// cancellation when enough points have passed.
class PollCounter {
 public:
  PollCounter(Scope& scope, const Stage& stage) : e_(scope.emitter()) {
    const Expr points = sym::product(extents(stage.reduced));
    if (scope.facts().range(points).high > kPointsPerPoll) count_ = e_.variable(e_.integer(0));
  }

  void count(int64_t points) const {
    if (!count_) return;
    const Value count = e_.get(*count_) + e_.integer(points);
    const Value is_due = e_.integer(kPointsPerPoll) <= count;
    e_.set(*count_, select(is_due, e_.integer(0), count));
    e_.return_if_stopped(is_due, loop::kStopped);
  }

 private:
  Emitter& e_;
  std::optional<Variable> count_;
};

int choose_unroll(const VectorChoice& choice, const Stage& stage) {
  if (is_window(stage)) return 1;
  const int size = count_of(stage.inner) + (choice.is_reduced ? 0 : count_of(stage.body));
  int unroll = choice.max_unroll;
  while (unroll > 1 && unroll * size > kMaxUnrolledInstructions) unroll /= 2;
  return unroll;
}

// The running results of a stage's accumulators, with `width` lanes for each accumulator.
class Totals {
 public:
  Totals(Emitter& emitter, const Stage& stage, int width) : e_(emitter), stage_(stage) {
    for (const auto& [combine, term] : stage.accumulators) {
      const Value start = e_.constant(identity(combine, stage.inner[term].type()));
      variables_.push_back(e_.variable(e_.broadcast(start, width)));
    }
  }

  void add(const std::vector<Value>& terms) const {
    for (int i = 0; i < count_of(variables_); ++i) {
      e_.set(variables_[i],
             emit_binary(stage_.accumulators[i].combine, terms[i], e_.get(variables_[i])));
    }
  }

  void add(const EmittedValues& inner, const Mask& mask = {}) const {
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

  std::vector<Value> values() const {
    return map_to_vector(variables_, [&](const Variable& variable) { return e_.get(variable); });
  }

 private:
  Emitter& e_;
  const Stage& stage_;
  std::vector<Variable> variables_;
};

Value fold_lanes(loop::Op combine, Value vector, int lanes) {
  codegen::Emitter& e = *vector.emitter;
  while (vector.lanes > lanes) {
    const int half = vector.lanes / 2;
    vector = emit_binary(combine, e.slice(vector, 0, half), e.slice(vector, half, half));
  }
  return vector;
}

// Emits a vector loop along the first of the axes. Instructions that change along none of the axes
// are emitted before the loop.
void sweep(Scope& scope, const std::vector<Axis>& axes, int unroll, const loop::Body& body,
           const std::function<void(const EmittedValues&, const Lanes&)>& step) {
  Emitter& e = scope.emitter();
  e.branch(e.integer(0) < scope.evaluate(axes[0].extent), [&] {
    const EmittedValues invariants = emit_invariants(scope, body, {}, axes, nullptr);
    vector_loop(scope, axes[0], unroll, [&](const Lanes& lanes) { step(invariants, lanes); });
  });
}

// Reduces the whole of a stage's reduced axes, and gives each accumulator's result.
using Reducer = std::function<std::vector<Value>(const Stage&)>;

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

std::vector<Value> reduce_all(Scope& scope, const Stage& stage, int64_t limit, int width,
                              const Reducer& reduce) {
  const PollCounter poll_counter(scope, stage);
  return in_chunks(scope, stage, 0, limit, width, [&](const Stage& chunk) {
    poll_counter.count(limit);
    return reduce(chunk);
  });
}

// Emits one point of the parallel axes, or one vector of such points.
void emit_point(Scope& scope, const Stage& stage, const EmittedValues& invariants,
                const Lanes* lanes) {
  const int width = lanes != nullptr ? lanes->width : 1;
  const auto reduce = [&](const Stage& chunk) {
    const Totals totals(scope.emitter(), chunk, width);
    const auto add_term = [&](const loop::Body& inner) {
      totals.add(emit_body(scope, inner, {}, lanes));
    };
    is_window(chunk) ? for_each_tap(scope, chunk, add_term)
                     : scope.for_each(chunk.reduced, [&] { add_term(chunk.inner); });
    return totals.values();
  };
  emit_body(scope, stage.body, invariants, lanes,
            reduce_all(scope, stage, kMaxChunkTerms, width, reduce));
}

std::vector<Value> reduce_along(Scope& scope, const Stage& stage, const Axis& axis, int unroll) {
  const int narrow = scope.blocking().lanes;
  const Totals narrow_totals(scope.emitter(), stage, narrow);
  const Totals wide_totals(scope.emitter(), stage, narrow * unroll);
  scope.for_each(without(stage.reduced, axis), [&] {
    sweep(scope, {axis}, unroll, stage.inner,
          [&](const EmittedValues& invariants, const Lanes& lanes) {
            const Totals& totals = lanes.width == narrow ? narrow_totals : wide_totals;
            totals.add(emit_body(scope, stage.inner, invariants, &lanes), lanes.mask);
          });
  });
  std::vector<Value> results = narrow_totals.values();
  const std::vector<Value> wide = wide_totals.values();
  for (int i = 0; i < count_of(results); ++i) {
    const loop::Op combine = stage.accumulators[i].combine;
    const Value both = emit_binary(combine, fold_lanes(combine, wide[i], narrow), results[i]);
    results[i] = fold_lanes(combine, both, 1);
  }
  return results;
}

// Emits one point of the parallel axes, with the vectors along a reduced axis.
void emit_reduced_point(Scope& scope, const Stage& stage, const Axis& axis, int unroll) {
  const auto position =
      std::ranges::find(stage.reduced, axis.index, &Axis::index) - stage.reduced.begin();
  const auto reduce = [&](const Stage& chunk) {
    return reduce_along(scope, chunk, chunk.reduced[position], unroll);
  };
  const int64_t limit = kMaxChunkTerms * scope.blocking().lanes;
  emit_body(scope, stage.body, {}, nullptr, reduce_all(scope, stage, limit, 1, reduce));
}

// The ordered axes stay scalar loops. Vectors run inside those loops, if the result is contiguous
// along a parallel axis.
void emit_update(Scope& scope, const Stage& stage) {
  const auto across = std::ranges::find_if(stage.axes, [&](const Axis& axis) {
    const std::optional<sym::Linear> linear = sym::linear_in(stage.store().index[0], axis.index);
    return linear && linear->stride == 1;
  });
  const PollCounter poll_counter(scope, stage);
  if (across == stage.axes.end()) {
    scope.for_each(stage.axes, [&] {
      scope.for_each(stage.reduced, [&] {
        poll_counter.count(1);
        emit_body(scope, stage.body, {}, nullptr);
      });
    });
    return;
  }
  scope.for_each(without(stage.axes, *across), [&] {
    scope.for_each(stage.reduced, [&] {
      poll_counter.count(scope.blocking().lanes);
      sweep(scope, {*across}, 1, stage.body,
            [&](const EmittedValues& invariants, const Lanes& lanes) {
              emit_body(scope, stage.body, invariants, &lanes);
            });
    });
  });
}

// Each instruction is emitted once for each point of the `axes` that the instruction depends on.
void write_out(Scope& scope, const loop::Body& body, const EmittedValues& known,
               std::span<const Axis> axes, const Lanes& lanes) {
  if (axes.empty()) {
    emit_body(scope, body, known, &lanes);
    return;
  }
  const EmittedValues emitted = emit_invariants(scope, body, known, axes, &lanes);
  scope.write_out(axes.first(1), [&] { write_out(scope, body, emitted, axes.subspan(1), lanes); });
}

void emit_unrolled(Scope& scope, Stage stage, std::vector<Axis> unrolled) {
  for (const Axis& axis : unrolled) stage.axes = without(stage.axes, axis);
  unrolled.insert(unrolled.begin(), choose_vector_axis(scope, stage)->axis);
  scope.for_each(without(stage.axes, unrolled[0]), [&] {
    sweep(scope, unrolled, 1, stage.body, [&](const EmittedValues& invariants, const Lanes& lanes) {
      write_out(scope, stage.body, invariants, std::span(unrolled).subspan(1), lanes);
    });
  });
}

void emit_vectors(Scope& scope, const Stage& stage, const VectorChoice& choice) {
  const int unroll = choose_unroll(choice, stage);
  const auto along_vectors = [&](const Stage& version) {
    sweep(scope, {choice.axis}, unroll, version.body,
          [&](const EmittedValues& invariants, const Lanes& lanes) {
            emit_point(scope, version, invariants, &lanes);
          });
  };
  if (is_window(stage) && !choice.is_reduced) {
    for_each_window(scope, stage, choice.axis, along_vectors);
    return;
  }
  scope.for_each(without(stage.axes, choice.axis), [&] {
    choice.is_reduced ? emit_reduced_point(scope, stage, choice.axis, unroll)
                      : along_vectors(stage);
  });
}

}  // namespace

void emit_lookup(Scope& scope, const Stage& stage) {
  const Totals totals(scope.emitter(), stage, 1);
  scope.for_each(stage.reduced, [&] { totals.add(emit_body(scope, stage.inner, {}, nullptr)); });
  emit_body(scope, stage.body, {}, nullptr, totals.values());
}

void emit_loops(Scope& scope, const Stage& stage) {
  if (std::vector<Axis> unrolled = unrolled_axes(stage); !unrolled.empty()) {
    emit_unrolled(scope, stage, std::move(unrolled));
    return;
  }
  if (emit_interleaving(scope, stage) || emit_transposing(scope, stage)) return;
  if (stage.is_update()) {
    emit_update(scope, stage);
    return;
  }
  const std::optional<VectorChoice> choice = choose_vector_axis(scope, stage);
  if (!choice) {
    emit_point(scope, stage, {}, nullptr);
    return;
  }
  const std::vector<Stage> runs = segments(scope, stage, choice->axis);
  for (const Stage& run : runs) emit_vectors(scope, run, *choose_vector_axis(scope, run));
  if (runs.empty()) emit_vectors(scope, stage, *choice);
}

}  // namespace frit::cpu
