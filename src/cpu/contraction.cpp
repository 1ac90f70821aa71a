// The one matrix multiplication. A block of the right operand stays in cache while strips of rows
// pass the block. Each strip leaves its sums in a buffer on the stack, and the stage's epilogue
// runs over that buffer as an ordinary map. A deep sum is taken in parts, which add to that buffer.
#include <algorithm>

#include "base/ranges.h"
#include "cpu/body.h"
#include "cpu/codegen.h"
#include "cpu/contraction_parts.h"
#include "cpu/row_offsets.h"
#include "cpu/stages.h"
#include "loop/contraction.h"
#include "os/memory.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Instruction;
using loop::Stage;

// Adding parts drifts as adding terms does. So each later round of this many parts is summed apart,
// and then added to the first round's sums.
constexpr int64_t kPartsInRound = 512;

// From this depth on, one item may take a noticeable time, so each strip polls the cancellation.
constexpr int64_t kPolledDepth = int64_t{1} << 16;

class Contraction {
 public:
  Contraction(Scope& scope, const Stage& stage)
      : scope_(scope),
        e_(scope.emitter()),
        stage_(stage),
        rows_(stage.axes[stage.axes.size() - 2]),
        columns_(stage.axes.back()),
        cut_(cut_into_parts(stage, scope.blocking())) {
    number_parts();
    const int64_t size = cut_.strips * strip_sums();
    const bool has_rounds =
        is_float(sum_type(stage)) && scope.facts().range(last_part_).high >= kPartsInRound;
    later_rounds_ = has_rounds ? size : 0;
    buffer_ = scope.add_buffer(scope.stage_array(sum_type(stage), size + later_rounds_));
    if (cut_.decoding) {
      decoded_ = scope.stage_array(stage.right().type(),
                                   sym::product(cut_.lengths).offset() * stage.panel);
    }
  }

  void emit() {
    const Axis blocks = scope_.new_axis(sym::ceil_div(columns_.extent, cut_.columns));
    first_column_ = Expr(blocks.index) * cut_.columns;
    width_ = scope_.new_axis(sym::min(columns_.extent - first_column_, cut_.columns));
    std::vector<Axis> outer(stage_.axes.begin(), stage_.axes.end() - 2);
    outer.push_back(blocks);

    // The strips of a group all use one part before any strip takes the next part.
    const int64_t group_size = cut_.strips;
    const Expr all_strips = sym::ceil_div(rows_.extent, cut_.strip_rows());
    const Axis groups = scope_.new_axis(sym::ceil_div(all_strips, group_size));
    const Expr first_strip = Expr(groups.index) * group_size;
    const Axis strips =
        scope_.new_axis(group_size > 1 ? sym::min(all_strips - first_strip, group_size) : 1);
    outer.push_back(groups);
    outer.insert(outer.end(), parts_.begin(), parts_.end());
    outer.push_back(strips);
    first_row_ = (first_strip + strips.index) * cut_.strip_rows();
    first_sum_ = Expr(strips.index) * strip_sums();
    height_ = scope_.new_axis(sym::min(rows_.extent - first_row_, cut_.strip_rows()));

    // The epilogue fetches what it will need for the next strip.
    scope_.fetch_distance = rows_ahead(height_.index, cut_.strip_rows());
    const Stage finishing = epilogue();
    scope_.for_each(outer, [&] {
      bind_starts();
      if (cut_.decoding) {
        const Value is_first = equal(scope_.evaluate(strips.index), e_.integer(0));
        e_.branch(is_first & uses_decoder(),
                  [&] { call(cut_.decoding->decoder, decoded_, {decoded_, 0}); });
      }
      e_.branch(stores_any_row(finishing), [&] {
        poll_cancellation();
        multiply(group_size > 1 ? strips : groups);
        const Value is_last = equal(scope_.evaluate(part_), scope_.evaluate(last_part_));
        if (later_rounds_ != 0) finish_round(is_last);
        e_.branch(is_last, [&] { emit_loops(scope_, finishing); });
      });
    });
  }

 private:
  // Where a strip's share of the next weights starts, and how fast the strip fetches that share.
  struct Fetch {
    Pointer start;
    Expr pace;
  };

  int64_t strip_sums() const { return cut_.strip_rows() * cut_.columns; }

  // An empty sum has one part, which gives zeros.
  void number_parts() {
    const Expr has_terms = sym::min(sym::product(extents(stage_.reduced)), 1);
    for (int i = 0; i < count_of(cut_.lengths); ++i) {
      const Expr& whole = stage_.reduced[i].extent;
      parts_.push_back(
          scope_.new_axis(cut_.lengths[i] == whole
                              ? 1
                              : sym::max(sym::ceil_div(whole, cut_.lengths[i]) * has_terms, 1)));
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

  // Binds the indices of the columns and the depth to their first values.
  void bind_starts() {
    scope_.bind(columns_.index, scope_.evaluate(first_column_));
    for (int i = 0; i < count_of(parts_); ++i) {
      scope_.bind(stage_.reduced[i].index, scope_.evaluate(cut_.lengths[i] * parts_[i].index));
    }
  }

  // The decoder and the direct strip give the same bits, so the choice may follow the tile's size.
  Value uses_decoder() {
    return e_.integer(cut_.direct.strip.rows) < scope_.evaluate(rows_.extent);
  }

  Expr panel_count() const {
    return stage_.has_panels() ? sym::ceil_div(width_.extent, stage_.panel) : width_.extent;
  }

  // The `strips` use the same weights in turn.
  void multiply(const Axis& strips) {
    const Expr is_later_round = sym::min(sym::floor_div(part_, kPartsInRound), 1);
    const Pointer sums = scope_.address(buffer_, first_sum_ + (is_later_round * later_rounds_));
    const auto directly = [&] { call(cut_.direct, sums, fetch_ahead(strips, false)); };
    if (!cut_.decoding) return directly();
    e_.branch(
        uses_decoder(), [&] { call(cut_.decoding->multiplier, sums, fetch_ahead(strips, true)); },
        directly);
  }

  void call(const StripCall& callee, Pointer scratch, const Fetch& fetch) {
    const Strip& strip = callee.strip;
    std::vector<Expr> sizes(kStripRowOffsets);
    sizes[kStripHeight] = height_.extent;
    sizes[kStripPanels] = panel_count();
    sizes[kStripSumsStride] = cut_.columns;
    sizes[kStripAdds] = sym::min(later_rounds_ != 0 ? sym::mod(part_, kPartsInRound) : part_, 1);
    sizes[kStripPace] = fetch.pace;
    std::vector<Value> arguments =
        map_to_vector(sizes, [&](const Expr& size) { return scope_.evaluate(size); });
    std::vector<Pointer> buffers;
    for (const Instruction& load : callee.loads) {
      const auto is_this = [&](int id) { return strip.body[id].ref == count_of(buffers); };
      const bool has_rows = std::ranges::any_of(strip.row_loads, is_this);
      if (has_rows && !strip.is_decoder()) {
        arguments.push_back(row_offsets(scope_, load.index[0], rows_.index, first_row_,
                                        height_.extent, strip.rows));
      }
      buffers.push_back(load.ref == loop::kNone
                            ? decoded_
                            : scope_.address(load.ref, has_rows ? 0 : load.index[0]));
    }
    buffers.push_back(fetch.start);
    for (const Expr& size : callee.sizes) arguments.push_back(scope_.evaluate(size));
    e_.call_kernel(symbol_name(strip), buffers, arguments, scratch);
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

  // The next weights follow the current weights in memory. A strip that reads in place fetches for
  // itself.
  Fetch fetch_ahead(const Axis& strips, bool is_decoded) {
    const Instruction* weights = streamed_load();
    if (weights == nullptr || !stage_.has_panels()) return {scope_.address(buffer_, 0), 0};
    Expr count = panel_count() * stage_.panel;
    // The bytes that a strip reads for each stored byte. A byte of several fields is read once for
    // each field.
    Expr passes =
        is_decoded
            ? std::max<int64_t>(dtype_size(stage_.right().type()) / dtype_size(weights->dtype), 1)
            : 1;
    for (int i = 0; i < count_of(cut_.lengths); ++i) {
      const auto& [index, whole] = stage_.reduced[i];
      Expr& factor = weights->depends_on(index) ? count : passes;
      factor = factor * sym::min(cut_.lengths[i], whole);
    }
    const Expr pace = fetch_pace(strips.extent * passes);
    const Expr done = sym::floor_div(count * passes * pace * strips.index, kAlignment);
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
      instruction.index = {first_sum_ + (Expr(height_.index) * cut_.columns) + width_.index};
    }
    return map;
  }

  Scope& scope_;
  Emitter& e_;
  const Stage& stage_;
  const Axis& rows_;
  const Axis& columns_;
  ContractionParts cut_;
  int buffer_ = 0;
  Pointer decoded_;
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

void emit_contraction(Scope& scope, const Stage& stage) { Contraction(scope, stage).emit(); }

}  // namespace frit::cpu
