// Attention in one pass over the keys. cuda/schedule/attention.h lists the kernel's stages. No
// score is ever in memory: each row keeps its highest score so far, and its sums are weighed by
// exp(score - that highest score). When the highest score rises, the sums shrink to match. At the
// end, the stages between the two contractions run once for each row, and give the factor for its
// sums.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/checked.h"
#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "codegen/math.h"
#include "cuda/kernels/mapping.h"
#include "cuda/kernels/runs.h"
#include "cuda/kernels/sums.h"
#include "cuda/schedule/attention.h"

namespace frit::cuda {
namespace {

using loop::Op;
using loop::Stage;

// Each warp takes 16 queries.
constexpr int kAttentionThreads = 128;
constexpr int kQueries = kAttentionThreads / kWarpThreads * kSquareSide;
constexpr int kKeySlots = 2;
// With more keys in a tile, the scores and the results would not both fit in registers. Plain
// multiply-adds hold their factors in registers too, and so take half as many keys.
constexpr int kMostKeys = 64;
// With no more shared memory than this, a multiprocessor holds at least two blocks.
constexpr int kWantedAttentionBytes = 64 << 10;

// The four tiles lie in shared memory in this order, with the keys and the values once in each
// slot.
struct AttentionTiles {
  Tile queries;
  Tile weights;
  Tile keys;
  Tile values;

  int slot_bytes() const { return keys.bytes() + values.bytes(); }
  int first_slot() const { return queries.bytes() + weights.bytes(); }
  int bytes() const { return first_slot() + (kKeySlots * slot_bytes()); }
};

struct AttentionPlan {
  explicit AttentionPlan(const loop::Kernel& source)
      : kernel(source),
        queries(Factor::left_of(source.stages[kScores], source.outer.back())),
        keys(Factor::right_of(source.stages[kScores])),
        values(Factor::right_of(source.stages.back())) {
    const auto head = static_cast<int>(
        round_up(queries.depth_extent().offset(), kDepthStepBytes / dtype_size(queries.dtype)));
    const auto columns = static_cast<int>(round_up(values.across.extent.offset(), kSquareSide));
    const bool is_narrow = dtype_size(keys.dtype) == 2 && dtype_size(values.dtype) == 2;
    for (int count = is_narrow ? kMostKeys : kMostKeys / 2; count >= kSquareSide; count /= 2) {
      tiles = {queries.tile(kQueries, head),
               {values.dtype, kQueries, count},
               keys.tile(count, head),
               values.tile(columns, count)};
      if (tiles.bytes() <= kWantedAttentionBytes) break;
    }
  }

  const Axis& rows() const { return queries.across; }
  Expr row_tiles() const { return sym::ceil_div(rows().extent, kQueries); }
  Expr blocks() const {
    return sym::product(loop::extents({kernel.outer.begin(), kernel.outer.end() - 1})) *
           row_tiles();
  }

  loop::Kernel kernel;
  Factor queries;
  Factor keys;
  Factor values;
  AttentionTiles tiles;
};

// The body, with no rounding of what it computes from the buffer `weights`. A model's rounding of
// each weight averages out, and the same rounding of a whole row's factor would not.
loop::Body without_rounding(loop::Body body, int weights) {
  std::vector<bool> is_weighed;
  for (loop::Instruction& instruction : body) {
    const auto follows = [&](int operand) { return operand != loop::kNone && is_weighed[operand]; };
    is_weighed.push_back((instruction.op == Op::kLoad && instruction.ref == weights) ||
                         std::ranges::any_of(instruction.operands, follows));
    if (is_weighed.back() && instruction.op == Op::kCast) instruction.dtype = instruction.type();
  }
  return body;
}

// One block's work on one tile of queries.
class AttentionBlock {
 public:
  AttentionBlock(Scope& scope, const AttentionPlan& plan, Value first_row)
      : scope_(scope),
        e_(scope.emitter()),
        plan_(plan),
        stages_(plan.kernel.stages),
        tiles_(plan.tiles),
        first_row_(first_row),
        own_first_row_((e_.thread() >> 5) * e_.number(kSquareSide)),
        key_count_(scope.evaluate(plan.keys.across.extent)),
        results_(e_, DType::kFloat32, kSquareSide, tiles_.values.across) {
    for (Row& row : rows_) row = {e_.variable(real(-HUGE_VAL)), e_.variable(real(0))};
  }

  void run() {
    fill_tile(scope_, plan_.queries, queries(), first_row_, e_.integer(0), kAttentionThreads);
    const Value has_rows = first_row_ + wide(own_first_row_) < scope_.evaluate(plan_.rows().extent);
    const auto first_key = [&](Value step) { return step * e_.integer(tiles_.keys.across); };
    run_pipeline(
        scope_, kKeySlots,
        scope_.evaluate(sym::ceil_div(plan_.keys.across.extent, tiles_.keys.across)),
        [&](Value slot, Value step) {
          fill_tile(scope_, plan_.keys, keys_in(slot), first_key(step), e_.integer(0),
                    kAttentionThreads);
          fill_tile(scope_, plan_.values, values_in(slot), e_.integer(0), first_key(step),
                    kAttentionThreads);
        },
        [&](Value slot, Value step) {
          e_.branch(has_rows, [&] { take_keys(slot, first_key(step)); });
        });
    for (int i = 0; i < count_of(rows_); ++i) finish_row(i);
  }

 private:
  struct Row {
    Variable highest;
    /// This thread's part of the sum of the weights.
    Variable total;
  };

  Value real(double number) { return e_.constant(Scalar::from_real(DType::kFloat32, number)); }
  Value wide(Value position) { return e_.convert(position, DType::kInt64); }
  Value row_position(int own_row) {
    return first_row_ + wide(own_first_row_ + results_.first_row()) +
           e_.integer(Sums::row_step(own_row));
  }
  const Variable& result_of(int stage) { return scope_.registers(stages_[stage].store().ref)[0]; }

  PlacedTile queries() { return PlacedTile::at_offset(tiles_.queries, e_.number(0), e_); }
  PlacedTile keys_in(Value slot) { return in_slot(tiles_.keys, slot, 0); }
  PlacedTile values_in(Value slot) { return in_slot(tiles_.values, slot, tiles_.keys.bytes()); }
  PlacedTile in_slot(const Tile& tile, Value slot, int offset) {
    return PlacedTile::at_offset(
        tile, (slot * e_.number(tiles_.slot_bytes())) + e_.number(tiles_.first_slot() + offset),
        e_);
  }

  // Weights that are rounded to 16 bits need no more than the GPU's own approximation.
  Value weigh(Value difference) {
    if (dtype_size(tiles_.weights.dtype) > 2) return emit_exp(difference);
    return e_.approximate_exp2(difference * real(std::numbers::log2e));
  }

  Value combine_in_row(Op combine, Value value) {
    for (int distance = 1; distance < kLanesPerRow; distance *= 2)
      value = emit_binary(combine, value, e_.shuffle_xor(value, distance));
    return value;
  }

  void take_keys(Value slot, Value first_key) {
    const Sums scores(e_, DType::kFloat32, kSquareSide, tiles_.keys.across);
    scores.add_products(Op::kMul, queries().from(own_first_row_, e_.number(0)), keys_in(slot));
    for (int i = 0; i < count_of(rows_); ++i) {
      finish_scores(scores, i, first_key);
      turn_into_weights(scores, i);
    }
    const PlacedTile weights =
        PlacedTile::at_offset(tiles_.weights, e_.number(tiles_.queries.bytes()), e_)
            .from(own_first_row_, e_.number(0));
    scores.store(weights);
    e_.warp_barrier();
    results_.add_products(Op::kMul, weights, values_in(slot));
  }

  // Runs the first contraction's epilogue. Past the last query or key the epilogue repeats that
  // query or key, so that it needs no branch.
  void finish_scores(const Sums& scores, int own_row, Value first_key) {
    scope_.bind(plan_.rows().index,
                lesser(row_position(own_row), scope_.evaluate(plan_.rows().extent - 1)));
    const Value own_first_key = first_key + wide(scores.first_column());
    for (int j = 0; j < scores.own_columns(); ++j) {
      const Value key = own_first_key + e_.integer(Sums::column_step(j));
      const Value is_key = key < key_count_;
      scope_.bind(plan_.keys.across.index, select(is_key, key, first_key));
      const Values product{scores.get(own_row, j)};
      emit_body(scope_, stages_[kScores].body, {.accumulators = {&product, 1}});
      scores.set(own_row, j, select(is_key, e_.get(result_of(kScores)), real(-HUGE_VAL)));
    }
  }

  void turn_into_weights(const Sums& scores, int own_row) {
    const Row& row = rows_[own_row];
    const Value before = e_.get(row.highest);
    Value highest = before;
    for (int j = 0; j < scores.own_columns(); ++j)
      highest = emit_binary(Op::kMax, scores.get(own_row, j), highest);
    highest = combine_in_row(Op::kMax, highest);
    e_.set(row.highest, highest);
    // While every score is -infinity, the weights are 0 and not NaN.
    const Value origin = select(equal(highest, real(-HUGE_VAL)), real(0), highest);
    const Value shrink = weigh(before - origin);
    Value total = real(0);
    for (int j = 0; j < scores.own_columns(); ++j) {
      scores.set(own_row, j, weigh(scores.get(own_row, j) - origin));
      total = total + scores.get(own_row, j);
    }
    e_.set(row.total, e_.multiply_add(e_.get(row.total), shrink, total));
    for (int j = 0; j < results_.own_columns(); ++j)
      results_.set(own_row, j, results_.get(own_row, j) * shrink);
  }

  // The weights so far are relative to the highest score, and the model's are relative to what its
  // epilogue makes of that score. So the model's weight of the highest score converts between the
  // two.
  Value find_factor(Value highest, Value total) {
    const auto finish_reduction = [&](int stage, Value accumulator) {
      const Values totals{accumulator};
      emit_body(scope_, stages_[stage].body, {.accumulators = {&totals, 1}});
    };
    finish_reduction(kHighest, highest);
    const Value has_keys = e_.integer(0) < key_count_;
    Value factor = select(has_keys, emit_exp(highest - e_.get(result_of(kHighest))), real(0));
    finish_reduction(kTotal, total * factor);
    if (count_of(stages_) == kNormalised + 2) {
      e_.set(result_of(kWeights), factor);
      factor =
          emit_body(scope_,
                    without_rounding(stages_[kNormalised].body, stages_[kWeights].store().ref), {})
              .back()[0];
    }
    return select(has_keys, factor, real(0));
  }

  void finish_row(int own_row) {
    const Value total = combine_in_row(Op::kAdd, e_.get(rows_[own_row].total));
    const Value row = row_position(own_row);
    const Axis& columns = plan_.values.across;
    const int width = columns.extent.offset() % 2 == 0 ? 2 : 1;
    scope_.bind(plan_.rows().index, row);
    e_.branch(row < scope_.evaluate(plan_.rows().extent), [&] {
      const Value highest = e_.get(rows_[own_row].highest);
      const Value factor = find_factor(highest, total);
      // Some models replace the weights of a row by zeros where they are NaN.
      const Value is_replaced = equal(factor, real(0)) & !equal(total, total);
      for (int j = 0; j < results_.own_columns(); j += width) {
        Values sums(width);
        for (int k = 0; k < width; ++k)
          sums[k] = select(is_replaced, real(0), results_.get(own_row, j + k) * factor);
        const Value column = wide(results_.first_column()) + e_.integer(Sums::column_step(j));
        e_.branch(column < scope_.evaluate(columns.extent), [&] {
          visit_run(scope_, columns, width, column >> (width - 1), [&](const Run& run) {
            emit_body(scope_, stages_.back().body, {.run = run, .accumulators = {&sums, 1}});
          });
        });
      }
    });
  }

  Scope& scope_;
  Emitter& e_;
  const AttentionPlan& plan_;
  const std::vector<Stage>& stages_;
  const AttentionTiles& tiles_;
  Value first_row_;
  /// The first of this warp's rows in the tile.
  Value own_first_row_;
  Value key_count_;
  Sums results_;
  std::array<Row, 2> rows_;
};

class AttentionMapping : public Mapping {
 public:
  explicit AttentionMapping(const loop::Kernel& kernel) : plan_(kernel), blocks_(plan_.blocks()) {}

  Emitter::Bounds bounds() const override { return {kAttentionThreads}; }

  std::optional<Geometry> geometry(const sym::Bindings& sizes) const override {
    const int64_t blocks = sym::evaluate(blocks_, sizes);
    if (blocks > INT32_MAX)
      throw ResourceError("attention has more tiles of queries than a GPU has blocks");
    return Geometry{.blocks = blocks, .shared_bytes = plan_.tiles.bytes()};
  }

  void emit(Emitter& e) const override {
    const loop::Kernel& kernel = plan_.kernel;
    Scope scope(e, kernel);
    for (int id = 0; id < count_of(kernel.buffers); ++id) {
      if (kernel.buffers[id].role == loop::Buffer::Role::kScratch) scope.keep_in_registers(id, 1);
    }
    std::vector<Axis> grid = kernel.outer;
    grid.back() = scope.new_axis(plan_.row_tiles());
    scope.bind_point(grid, e.block());
    AttentionBlock(scope, plan_, scope.evaluate(Expr(grid.back().index) * kQueries)).run();
  }

 private:
  AttentionPlan plan_;
  Expr blocks_;
};

}  // namespace

MappingPtr map_attention(const loop::Kernel& kernel) {
  return std::make_unique<AttentionMapping>(kernel);
}

}  // namespace frit::cuda
