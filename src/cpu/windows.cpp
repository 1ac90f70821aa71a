// Sliding windows: depthwise convolutions, pools, and convolutions with few channels. A *block* of
// neighbouring windows keeps its sums in registers. The points of each row of the windows are
// written out, so LLVM sees which loads the neighbours share.
#include <algorithm>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cpu/chunks.h"
#include "cpu/edge_tests.h"
#include "cpu/schedule/tuning.h"
#include "cpu/stages.h"
#include "cpu/totals.h"
#include "loop/index_tests.h"
#include "loop/unrolling.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Body;
using loop::Instruction;
using loop::Stage;

// A row that is too long to write out is taken so many points at a time.
constexpr int64_t kTapsInPass = 8;
// Past this many instructions, the loads no longer matter, and a copy of the inner body for each
// neighbour would only take long to compile.
constexpr int kMaxInnerInstructions = 40;
// Two multiply-adds a cycle, each of four cycles, need this many independent sums.
constexpr int kIndependentSums = 8;
// One window alone costs about a third of a block.
constexpr int kMaxSingles = 2;
// The weights of a larger window do not stay in the nearest cache for all the channels at once. So
// one vector of channels slides along the whole row before the next vector does.
constexpr int64_t kMaxSmallWindow = 9;

Body substituted(Body body, const sym::Substitution& symbols) {
  for (Instruction& instruction : body) {
    for (Expr& index : instruction.index) index = sym::substitute(index, symbols);
  }
  return body;
}

// The code for one vector of windows at each of `count` points of `row`.
class Block {
 public:
  Block(Scope& scope, const Stage& stage, const Lanes& lanes, std::optional<Symbol> row, int count)
      : scope_(scope),
        e_(scope.emitter()),
        stage_(stage),
        lanes_(lanes),
        row_(row),
        count_(count) {}

  void emit() {
    Stage all = stage_;
    all.accumulators.assign(count_, stage_.accumulators[0]);
    finish(reduce_all(scope_, all, kMaxChunkTerms, lanes_.width,
                      [this](const Stage& chunk) { return reduce(chunk); }));
  }

 private:
  // Only a block that is not cut into chunks has had its margins tested.
  std::vector<Value> reduce(Stage chunk) {
    chunk.accumulators.resize(1);
    const std::vector<Totals> totals = map_to_vector(
        std::vector<int>(count_), [&](int) { return Totals(e_, chunk, lanes_.width); });
    const EdgeTests tests(chunk, lanes_.axis, row_, count_);
    const bool is_tested = count_ > 1 && chunk.inner == stage_.inner;
    const Axis& taps = chunk.reduced.back();
    const auto add_tap = [&](const Expr& tap, const std::function<Body(int)>& inner) {
      for (int i = 0; i < count_; ++i) {
        sym::Substitution point{{taps.index, tap}};
        if (row_) point[*row_] = Expr(*row_) + i;
        const Body body = with_masks_decided(substituted(inner(i), point));
        totals[i].add(emit_body(scope_, body, {}, &lanes_));
      }
    };
    const auto inside = [&] {
      for_each_tap(taps, [&](const Expr& tap) {
        add_tap(tap, [&](int i) { return tests.inner_at(i, is_tested ? tap : taps.index); });
      });
    };
    const auto outside = [&] {
      scope_.for_each(taps,
                      [&] { add_tap(taps.index, [&](int) { return tests.inner_outside(); }); });
    };
    scope_.for_each(std::span(chunk.reduced).first(chunk.reduced.size() - 1), [&] {
      if (tests.row_margins().empty()) return inside();
      e_.branch(none_is_negative(scope_, tests.row_margins()), inside, outside);
    });
    return map_to_vector(totals, [](const Totals& each) { return each.values()[0]; });
  }

  // A single window has no loads to share, so its code stays short.
  void for_each_tap(const Axis& taps, const std::function<void(const Expr&)>& add) {
    const int64_t known = taps.extent.constant().value_or(INT64_MAX);
    if (known <= (count_ > 1 ? loop::kMaxWrittenOutTaps : 3)) {
      for (int64_t tap = 0; tap < known; ++tap) add(tap);
      return;
    }
    Expr done;
    if (count_ > 1) {
      const Axis passes = scope_.new_axis(sym::floor_div(taps.extent, kTapsInPass));
      scope_.for_each(passes, [&] {
        for (int64_t tap = 0; tap < kTapsInPass; ++tap)
          add((Expr(passes.index) * kTapsInPass) + tap);
      });
      done = passes.extent * kTapsInPass;
    }
    const Axis rest = scope_.new_axis(taps.extent - done);
    if (rest.extent != 0) scope_.for_each(rest, [&] { add(done + rest.index); });
  }

  // The sums pass through the stack, so that the stage's body is emitted once.
  void finish(const std::vector<Value>& sums) {
    if (count_ == 1) {
      emit_body(scope_, stage_.body, {}, &lanes_, sums);
      return;
    }
    const int width = lanes_.width;
    const int buffer = scope_.add_buffer(e_.stack_array(sums[0].dtype, int64_t{count_} * width));
    for (int i = 0; i < count_; ++i) e_.store(scope_.address(buffer, int64_t{i} * width), sums[i]);
    const Axis neighbours = scope_.new_axis(count_);
    const Body body = substituted(stage_.body, {{*row_, Expr(*row_) + neighbours.index}});
    const EmittedValues invariants = emit_invariants(scope_, body, {}, {&neighbours, 1}, &lanes_);
    scope_.for_each(neighbours, [&] {
      const Value sum = e_.load(scope_.address(buffer, Expr(neighbours.index) * width), width);
      emit_body(scope_, body, invariants, &lanes_, {&sum, 1});
    });
  }

  Scope& scope_;
  Emitter& e_;
  const Stage& stage_;
  const Lanes& lanes_;
  std::optional<Symbol> row_;
  int count_;
};

int count_neighbours(Scope& scope, const Stage& stage, const Axis& row) {
  if (count_of(stage.inner) > kMaxInnerInstructions ||
      std::ranges::any_of(stage.inner, loop::has_effect) ||
      stage.inner[stage.accumulators[0].term].type() == DType::kBool) {
    return 1;
  }
  const int64_t most = scope.facts().range(row.extent).high;
  return most <= kIndependentSums ? static_cast<int>(std::max<int64_t>(most, 1))
                                  : kWindowNeighbours;
}

// The last block of a row moves back to end with the row, and so computes some windows again. Where
// no block fits, the windows are computed one at a time.
void for_each_block(Scope& scope, const Axis& row, int count, const std::vector<Expr>& margins,
                    const std::function<void(std::optional<Symbol> row, int size)>& emit) {
  Emitter& e = scope.emitter();
  if (row.extent == count && margins.empty()) {
    scope.bind(row.index, e.integer(0));
    return emit(row.index, count);
  }
  const Value length = scope.evaluate(row.extent);
  const Variable done = e.variable(e.integer(0));
  e.loop(e.integer(0), length, [&](Value here) {
    e.branch(e.get(done) <= here, [&] {
      const Value start = lesser(here, length - e.integer(count));
      const Value is_worth =
          (e.integer(0) <= start) & (e.integer(std::min(kMaxSingles, count - 1)) < length - here);
      scope.bind(row.index, greater(start, e.integer(0)));
      const auto together = [&] {
        emit(row.index, count);
        e.set(done, start + e.integer(count));
      };
      e.branch(is_worth & none_is_negative(scope, margins), together, [&] {
        scope.bind(row.index, here);
        emit(std::nullopt, 1);
      });
    });
  });
}

}  // namespace

void emit_windows(Scope& scope, const Stage& stage, const VectorChoice& choice) {
  const std::vector<Axis> others = without(stage.axes, choice.axis);
  const int count = others.empty() ? 1 : count_neighbours(scope, stage, others.back());
  const auto for_all_vectors = [&](std::optional<Symbol> row, int size) {
    int unroll = size == count ? choice.max_unroll : 1;
    while (unroll > 1 && unroll * size > kIndependentSums) unroll /= 2;
    vector_loop(scope, choice.axis, unroll,
                [&](const Lanes& lanes) { Block(scope, stage, lanes, row, size).emit(); });
  };
  if (count == 1) return scope.for_each(others, [&] { for_all_vectors(std::nullopt, 1); });

  const Axis& row = others.back();
  const std::vector<Expr> margins =
      EdgeTests(stage, choice.axis.index, row.index, count).block_margins();
  const bool is_large =
      count == kWindowNeighbours &&
      scope.facts().range(sym::product(extents(stage.reduced))).low > kMaxSmallWindow;
  scope.for_each(without(others, row), [&] {
    if (!is_large) return for_each_block(scope, row, count, margins, for_all_vectors);
    vector_loop(scope, choice.axis, 1, [&](const Lanes& lanes) {
      for_each_block(scope, row, count, margins, [&](std::optional<Symbol> index, int size) {
        Block(scope, stage, lanes, index, size).emit();
      });
    });
  });
}

}  // namespace frit::cpu
