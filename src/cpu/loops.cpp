// Maps, reductions and updates. The vectors run either along a parallel axis, with each lane a
// reduction of its own, or along a reduced axis, with the lanes combined at the end.
#include <algorithm>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cpu/body.h"
#include "cpu/chunks.h"
#include "cpu/segments.h"
#include "cpu/stages.h"
#include "cpu/totals.h"
#include "loop/unrolling.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Stage;

// Independent vectors hide the latency of a chain of additions or of a polynomial. Past this many
// instructions in flight, more vectors only spill registers and take longer to compile.
constexpr int kMaxUnrolledInstructions = 48;

int choose_unroll(const VectorChoice& choice, const Stage& stage) {
  if (is_short_reduction(stage)) return 1;
  const int size = count_of(stage.inner) + (choice.is_reduced ? 0 : count_of(stage.body));
  int unroll = choice.max_unroll;
  while (unroll > 1 && unroll * size > kMaxUnrolledInstructions) unroll /= 2;
  return unroll;
}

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
void along_vectors(Scope& scope, const std::vector<Axis>& axes, int unroll, const loop::Body& body,
                   const std::function<void(const EmittedValues&, const Lanes&)>& step) {
  Emitter& e = scope.emitter();
  e.branch(e.integer(0) < scope.evaluate(axes[0].extent), [&] {
    const EmittedValues invariants = emit_invariants(scope, body, {}, axes, nullptr);
    vector_loop(scope, axes[0], unroll, [&](const Lanes& lanes) { step(invariants, lanes); });
  });
}

// Emits one point of the parallel axes, or one vector of such points.
void emit_point(Scope& scope, const Stage& stage, const EmittedValues& invariants,
                const Lanes* lanes) {
  const int width = lanes != nullptr ? lanes->width : 1;
  const auto reduce = [&](const Stage& chunk) {
    const Totals totals(scope.emitter(), chunk, width);
    const auto add_term = [&] { totals.add(emit_body(scope, chunk.inner, {}, lanes)); };
    const std::span<const Axis> axes = chunk.reduced;
    const size_t written = is_short_reduction(chunk) ? 1 : 0;
    scope.for_each(axes.first(axes.size() - written),
                   [&] { scope.write_out(axes.last(written), add_term); });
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
    along_vectors(scope, {axis}, unroll, stage.inner,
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
      along_vectors(scope, {*across}, 1, stage.body,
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
    along_vectors(scope, unrolled, 1, stage.body,
                  [&](const EmittedValues& invariants, const Lanes& lanes) {
                    write_out(scope, stage.body, invariants, std::span(unrolled).subspan(1), lanes);
                  });
  });
}

void emit_vectors(Scope& scope, const Stage& stage, const VectorChoice& choice) {
  const int unroll = choose_unroll(choice, stage);
  if (stage.is_window && !choice.is_reduced) {
    emit_windows(scope, stage, choice);
    return;
  }
  scope.for_each(without(stage.axes, choice.axis), [&] {
    if (choice.is_reduced) return emit_reduced_point(scope, stage, choice.axis, unroll);
    along_vectors(scope, {choice.axis}, unroll, stage.body,
                  [&](const EmittedValues& invariants, const Lanes& lanes) {
                    emit_point(scope, stage, invariants, &lanes);
                  });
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
