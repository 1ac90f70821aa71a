// The one matrix multiplication. A block of the right operand stays in cache while strips of rows
// pass the block. Each strip leaves its sums in a buffer on the stack, and the stage's epilogue
// runs over that buffer as an ordinary map. A deep sum is taken in parts, which add to that buffer.
#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "cpu/body.h"
#include "cpu/chunks.h"
#include "cpu/codegen.h"
#include "cpu/stages.h"
#include "loop/contraction.h"
#include "os/memory.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Instruction;
using loop::Stage;

// Keeps a strip's sums within a third of the nearest cache.
constexpr int64_t kMaxBufferColumns = 256;

// A panel of more bytes than this is taken in parts, so that one part and the next, which is being
// fetched, leave most of the smallest second-level cache to the rows. The parts depend on the
// extents alone, so no thread count or tile size changes the sums.
constexpr int64_t kMaxPartBytes = int64_t{96} << 10;
// When a panel is taken in parts for the cache, this many strips keep their sums from one part to
// the next.
constexpr int64_t kStripsInParts = 32;

// Adding parts drifts as adding terms does. So each later round of this many parts is summed apart,
// and then added to the first round's sums.
constexpr int64_t kPartsInRound = 512;

// From this depth on, one item may take a noticeable time, so each strip polls the cancellation.
constexpr int64_t kPolledDepth = int64_t{1} << 16;

DType sum_type(const Stage& stage) { return stage.inner[stage.accumulators[0].term].type(); }

// In how many parts a panel suits the cache. A panel of unknown depth is taken whole.
int64_t cache_parts(const Stage& stage) {
  const Expr bytes =
      sym::product(extents(stage.reduced)) * stage.panel * dtype_size(stage.right().dtype);
  return sym::ceil_div(bytes.constant().value_or(0), kMaxPartBytes).offset();
}

// How much of each reduced axis is in one part. An axis that is not cut gives its own extent.
std::vector<Expr> part_lengths(const Stage& stage) {
  const std::vector<Expr> whole = extents(stage.reduced);
  std::vector<Expr> lengths = whole;
  for (int i = 0; i < count_of(whole) && is_float(sum_type(stage)); ++i) {
    const Expr inner = sym::product(std::span(whole).subspan(i + 1));
    if ((whole[i] * inner).constant().value_or(INT64_MAX) <= kMaxChunkTerms) break;
    lengths[i] = chunk_length(kMaxChunkTerms, inner);
  }
  if (const int64_t count = cache_parts(stage); count > 1) {
    lengths[0] = sym::min(lengths[0], sym::ceil_div(whole[0], count));
  }
  return lengths;
}

class Contraction {
 public:
  Contraction(Scope& scope, const Stage& stage)
      : scope_(scope),
        e_(scope.emitter()),
        stage_(stage),
        rows_(stage.axes[stage.axes.size() - 2]),
        columns_(stage.axes.back()),
        lengths_(part_lengths(stage)),
        shares_parts_(cache_parts(stage) > 1),
        call_(strip_call(stage, scope.blocking())),
        buffer_columns_(shares_parts_ ? stage.panel
                                      : kMaxBufferColumns / stage.panel * stage.panel) {
    expect(stage.panel > 0 && stage.panel % scope.blocking().lanes == 0,
           "a panel is a whole number of vectors");
    number_parts();
    const int64_t size = (shares_parts_ ? kStripsInParts : 1) * strip_sums();
    const bool has_rounds =
        is_float(sum_type(stage)) && scope.facts().range(last_part_).high >= kPartsInRound;
    later_rounds_ = has_rounds ? size : 0;
    buffer_ = scope.add_buffer(e_.stack_array(sum_type(stage), size + later_rounds_));
  }

  void emit() {
    const Axis blocks = scope_.new_axis(sym::ceil_div(columns_.extent, buffer_columns_));
    first_column_ = Expr(blocks.index) * buffer_columns_;
    width_ = scope_.new_axis(sym::min(columns_.extent - first_column_, buffer_columns_));
    std::vector<Axis> outer(stage_.axes.begin(), stage_.axes.end() - 2);
    outer.push_back(blocks);

    // The strips of a group all use one part before any strip takes the next part.
    const int64_t group_size = shares_parts_ ? kStripsInParts : 1;
    const Expr all_strips = sym::ceil_div(rows_.extent, call_.strip.rows);
    const Axis groups = scope_.new_axis(sym::ceil_div(all_strips, group_size));
    const Expr first_strip = Expr(groups.index) * group_size;
    const Axis strips =
        scope_.new_axis(shares_parts_ ? sym::min(all_strips - first_strip, group_size) : 1);
    outer.push_back(groups);
    outer.insert(outer.end(), parts_.begin(), parts_.end());
    outer.push_back(strips);
    first_row_ = (first_strip + strips.index) * call_.strip.rows;
    first_sum_ = Expr(strips.index) * strip_sums();
    height_ = scope_.new_axis(sym::min(rows_.extent - first_row_, call_.strip.rows));

    // The epilogue fetches what it will need for the next strip.
    scope_.fetch_distance = rows_ahead(height_.index, call_.strip.rows);
    const Stage finishing = epilogue();
    scope_.for_each(outer, [&] {
      e_.branch(stores_any_row(finishing), [&] {
        poll_cancellation();
        shares_parts_ ? call_strip(strips.index, strips.extent)
                      : call_strip(groups.index, groups.extent);
        const Value is_last = equal(scope_.evaluate(part_), scope_.evaluate(last_part_));
        if (later_rounds_ != 0) finish_round(is_last);
        e_.branch(is_last, [&] { emit_loops(scope_, finishing); });
      });
    });
  }

 private:
  int64_t strip_sums() const { return call_.strip.rows * buffer_columns_; }

  // An empty sum has one part, which gives zeros.
  void number_parts() {
    const Expr has_terms = sym::min(sym::product(extents(stage_.reduced)), 1);
    for (int i = 0; i < count_of(lengths_); ++i) {
      const Expr& whole = stage_.reduced[i].extent;
      parts_.push_back(scope_.new_axis(
          lengths_[i] == whole ? 1 : sym::max(sym::ceil_div(whole, lengths_[i]) * has_terms, 1)));
      part_ = (part_ * parts_[i].extent) + parts_[i].index;
    }
    last_part_ = sym::product(extents(parts_)) - 1;
  }

  // Where the mask of the store is the same for a whole row, a strip of masked rows is skipped.
  Value stores_any_row(const Stage& finishing) {
    const Value yes = e_.constant(Scalar::highest(DType::kBool));
    const int mask = finishing.store().operands[1];
    if (mask == loop::kNone) return yes;
    const Variable any = e_.variable(!yes);
    scope_.for_each(height_, [&] {
      const EmittedValues row = emit_invariants(scope_, finishing.body, {}, {&width_, 1}, nullptr);
      e_.set(any, e_.get(any) | row[mask].value_or(yes));
    });
    return e_.get(any);
  }

  void poll_cancellation() {
    const Expr depth = sym::product(extents(stage_.reduced));
    if (scope_.facts().range(depth).high < kPolledDepth) return;
    e_.return_if_stopped(e_.integer(kPolledDepth) <= scope_.evaluate(depth), loop::kStopped);
  }

  // If this part ends a round other than the first, adds that round's sums to the first round's
  // sums.
  void finish_round(Value is_last) {
    const Value ends = equal(scope_.evaluate(sym::mod(part_ + 1, kPartsInRound)), e_.integer(0));
    e_.branch((ends | is_last) & (e_.integer(kPartsInRound) <= scope_.evaluate(part_)), [&] {
      const int lanes = scope_.blocking().lanes;
      const Axis vectors = scope_.new_axis(strip_sums() / lanes);
      scope_.for_each(vectors, [&] {
        const Expr at = first_sum_ + (Expr(vectors.index) * lanes);
        const Pointer total = scope_.address(buffer_, at);
        e_.store(total, e_.load(total, lanes) +
                            e_.load(scope_.address(buffer_, at + later_rounds_), lanes));
      });
    });
  }

  // Calls the strip function, with the indices of the columns and the depth bound to their first
  // values. The strip has this `position` among the `count` strips that use the same weights in
  // turn.
  void call_strip(const Expr& position, const Expr& count) {
    scope_.bind(columns_.index, scope_.evaluate(first_column_));
    for (int i = 0; i < count_of(parts_); ++i) {
      scope_.bind(stage_.reduced[i].index, scope_.evaluate(lengths_[i] * parts_[i].index));
    }

    const Expr panels = sym::ceil_div(width_.extent, stage_.panel);
    const auto [ahead, pace] = fetch_ahead(panels, position, count);
    std::vector<Expr> sizes(kStripRowOffsets);
    sizes[kStripHeight] = height_.extent;
    sizes[kStripPanels] = panels;
    sizes[kStripSumsStride] = buffer_columns_;
    sizes[kStripAdds] = sym::min(later_rounds_ != 0 ? sym::mod(part_, kPartsInRound) : part_, 1);
    sizes[kStripPace] = pace;
    const auto evaluate = [&](const Expr& expr) { return scope_.evaluate(expr); };
    std::vector<Value> arguments = map_to_vector(sizes, evaluate);
    // Rows past the end repeat the last one, and their sums are never read.
    const Symbol row = scope_.facts().new_index(call_.strip.rows);
    scope_.bind(row,
                lesser(e_.iota(DType::kInt64, call_.strip.rows), evaluate(height_.extent - 1)));
    arguments.push_back(e_.broadcast(
        evaluate(sym::substitute(stage_.left().index[0], {{rows_.index, first_row_ + row}})),
        call_.strip.rows));
    for (const Expr& size : call_.sizes) arguments.push_back(evaluate(size));

    std::vector<Pointer> buffers = map_to_vector(call_.loads, [&](int id) {
      const Instruction& load = stage_.inner[id];
      return scope_.address(load.ref, &load == &stage_.left() ? 0 : load.index[0]);
    });
    buffers.push_back(ahead);
    const Expr is_later_round = sym::min(sym::floor_div(part_, kPartsInRound), 1);
    e_.call_kernel(symbol_name(call_.strip), buffers, arguments,
                   scope_.address(buffer_, first_sum_ + (is_later_round * later_rounds_)));
  }

  // The load that walks through packed weights, as opposed to their scales or to scratch.
  const Instruction* streamed_load() const {
    for (const int id : right_loads(stage_)) {
      const Instruction& load = stage_.inner[id];
      if (scope_.declared_buffers()[load.ref].role == loop::Buffer::Role::kInput &&
          load.depends_on(columns_.index) && load.depends_on(stage_.reduced.back().index)) {
        return &load;
      }
    }
    return nullptr;
  }

  // Where this strip's share of the next weights starts, and the pace. The next weights follow the
  // current weights in memory.
  std::pair<Pointer, Expr> fetch_ahead(const Expr& panels, const Expr& position,
                                       const Expr& strips) {
    const Instruction* weights = streamed_load();
    if (weights == nullptr) return {scope_.address(buffer_, 0), 0};
    Expr count = panels * stage_.panel;
    Expr passes = 1;  // a byte of several fields is read once for each field
    for (int i = 0; i < count_of(lengths_); ++i) {
      const auto& [index, whole] = stage_.reduced[i];
      Expr& factor = weights->depends_on(index) ? count : passes;
      factor = factor * sym::min(lengths_[i], whole);
    }
    const Expr pace = fetch_pace(strips * passes);
    const Expr done = sym::floor_div(count * passes * pace * position, kAlignment);
    return {scope_.address(weights->ref, weights->index[0] + count + sym::min(done, count)), pace};
  }

  Stage epilogue() const {
    const sym::Substitution in_strip{{rows_.index, first_row_ + height_.index},
                                     {columns_.index, first_column_ + width_.index}};
    Stage map{.axes = {height_, width_}, .body = stage_.body};
    for (Instruction& instruction : map.body) {
      for (Expr& index : instruction.index) index = sym::substitute(index, in_strip);
      if (instruction.op != loop::Op::kAccumulator) continue;
      instruction.op = loop::Op::kLoad;
      instruction.ref = buffer_;
      instruction.index = {first_sum_ + (Expr(height_.index) * buffer_columns_) + width_.index};
    }
    return map;
  }

  Scope& scope_;
  Emitter& e_;
  const Stage& stage_;
  const Axis& rows_;
  const Axis& columns_;
  std::vector<Expr> lengths_;
  /// Whether several strips use a part while it is in cache.
  bool shares_parts_;
  StripCall call_;
  int64_t buffer_columns_;
  int buffer_ = 0;
  /// Where in the buffer the sums of later rounds start. The offset is 0 if there is only one
  /// round.
  int64_t later_rounds_ = 0;
  /// A loop for each reduced axis, and the number of the current part and of the last part.
  std::vector<Axis> parts_;
  Expr part_;
  Expr last_part_;
  // The position and the axes of the strip that is being emitted.
  Expr first_row_;
  Expr first_column_;
  Expr first_sum_;
  Axis height_;
  Axis width_;
};

}  // namespace

StripCall strip_call(const Stage& stage, const RegisterBlocking& blocking) {
  std::vector<Expr> lengths = part_lengths(stage);
  for (int i = 0; i < count_of(lengths); ++i) {
    const auto& [start, whole] = stage.reduced[i];
    if (lengths[i] != whole) lengths[i] = sym::min(lengths[i], whole - start);
  }
  return outline_strip(stage, blocking, lengths);
}

void emit_contraction(Scope& scope, const Stage& stage) { Contraction(scope, stage).emit(); }

}  // namespace frit::cpu
