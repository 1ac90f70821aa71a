// The one matrix multiplication. A block of the right operand stays in cache while strips of rows
// pass it. Each strip leaves its sums in a buffer on the stack, and the rest of the stage runs over
// that buffer as an ordinary map.
#include <algorithm>

#include "base/errors.h"
#include "base/memory.h"
#include "base/ranges.h"
#include "cpu/codegen.h"
#include "cpu/stages.h"
#include "loop/contraction.h"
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
// extents alone, so the sums do too.
constexpr int64_t kMaxPartBytes = int64_t{96} << 10;
// So many strips then keep their sums from one part to the next.
constexpr int64_t kStripsInParts = 32;

// From this depth on, one item may take a noticeable time, so each strip looks at the watch.
constexpr int64_t kWatchedDepth = int64_t{1} << 16;

// How much of the first reduced axis is taken at a time.
Expr part_length(const Stage& stage) {
  const Expr& whole = stage.reduced[0].extent;
  const Expr bytes =
      sym::product(extents(stage.reduced)) * stage.panel * dtype_size(stage.right().dtype);
  if (bytes.constant().value_or(0) <= kMaxPartBytes) return whole;
  return sym::ceil_div(whole, sym::ceil_div(bytes, kMaxPartBytes));
}

class Contraction {
 public:
  Contraction(Scope& scope, const Stage& stage)
      : scope_(scope),
        e_(scope.emitter()),
        stage_(stage),
        rows_(stage.axes[stage.axes.size() - 2]),
        columns_(stage.axes.back()),
        depth_(stage.reduced[0]),
        part_(part_length(stage)),
        has_parts_(part_ != depth_.extent),
        strip_(strip_of(stage, scope.schedule())),
        buffer_columns_(has_parts_ ? stage.panel : kMaxBufferColumns / stage.panel * stage.panel),
        buffer_(scope.add_buffer(
            e_.stack_array(stage.inner[stage.accumulators[0].term].type(),
                           (has_parts_ ? kStripsInParts : 1) * strip_.rows * buffer_columns_))) {
    expect(stage.panel % scope.schedule().lanes == 0, "a panel is a whole number of vectors");
  }

  void emit() {
    const Axis blocks = scope_.new_axis(sym::ceil_div(columns_.extent, buffer_columns_));
    first_column_ = Expr(blocks.index) * buffer_columns_;
    width_ = scope_.new_axis(sym::min(columns_.extent - first_column_, buffer_columns_));
    std::vector<Axis> outer(stage_.axes.begin(), stage_.axes.end() - 2);
    outer.push_back(blocks);

    const Expr all_strips = sym::ceil_div(rows_.extent, strip_.rows);
    const Axis groups = scope_.new_axis(has_parts_ ? sym::ceil_div(all_strips, kStripsInParts) : 1);
    const Expr first_strip = has_parts_ ? Expr(groups.index) * kStripsInParts : 0;
    const Axis strips = scope_.new_axis(
        has_parts_ ? sym::min(all_strips - first_strip, kStripsInParts) : all_strips);
    const Axis parts = scope_.new_axis(has_parts_ ? sym::ceil_div(depth_.extent, part_) : 1);
    outer.insert(outer.end(), {groups, parts, strips});
    first_row_ = (first_strip + strips.index) * strip_.rows;
    first_sum_ = has_parts_ ? Expr(strips.index) * strip_.rows * buffer_columns_ : 0;
    height_ = scope_.new_axis(sym::min(rows_.extent - first_row_, strip_.rows));

    // The epilogue fetches what it will need for the next strip.
    scope_.fetch_distance = rows_ahead(height_.index, strip_.rows);
    scope_.for_each(outer, [&] {
      look_at_watch();
      call_strip(parts, strips);
      const Value is_last = equal(scope_.evaluate(parts.index), scope_.evaluate(parts.extent - 1));
      e_.branch(is_last, [&] { emit_loops(scope_, epilogue()); });
    });
  }

 private:
  void look_at_watch() {
    const Expr depth = sym::product(extents(stage_.reduced));
    if (scope_.facts().range(depth).high < kWatchedDepth) return;
    e_.return_if_stopped(e_.integer(kWatchedDepth) <= scope_.evaluate(depth), loop::kStopped);
  }

  // With the indices of the columns and the depth at their first values.
  void call_strip(const Axis& parts, const Axis& strips) {
    scope_.bind(columns_.index, scope_.evaluate(first_column_));
    for (const Axis& axis : stage_.reduced) scope_.bind(axis.index, e_.integer(0));
    scope_.bind(depth_.index, scope_.evaluate(part_ * parts.index));

    const Expr panels = sym::ceil_div(width_.extent, stage_.panel);
    const auto [ahead, pace] = fetch_ahead(panels, strips);
    std::vector<Expr> sizes(kStripRowOffsets);
    sizes[kStripHeight] = height_.extent;
    sizes[kStripPanels] = panels;
    sizes[kStripSumsStride] = buffer_columns_;
    sizes[kStripAdds] = sym::min(parts.index, 1);
    sizes[kStripPace] = pace;
    const auto evaluate = [&](const Expr& expr) { return scope_.evaluate(expr); };
    std::vector<Value> arguments = map_to_vector(sizes, evaluate);
    // Rows past the end repeat the last one, and their sums are never read.
    const Symbol row = scope_.facts().new_index(strip_.rows);
    scope_.bind(row, lesser(e_.iota(DType::kInt64, strip_.rows), evaluate(height_.extent - 1)));
    arguments.push_back(e_.broadcast(
        evaluate(sym::substitute(stage_.left().index[0], {{rows_.index, first_row_ + row}})),
        strip_.rows));
    for (const Expr& size : strip_.sizes) arguments.push_back(evaluate(size));

    std::vector<Pointer> buffers = map_to_vector(strip_.loads, [&](int id) {
      const Instruction& load = stage_.inner[id];
      return scope_.address(load.slot, &load == &stage_.left() ? 0 : load.index[0]);
    });
    buffers.push_back(ahead);
    e_.call_kernel(symbol_name(strip_.function), buffers, arguments,
                   scope_.address(buffer_, first_sum_));
  }

  // The load that walks through packed weights, as opposed to their scales or to scratch.
  const Instruction* streamed_load() const {
    for (const int id : right_loads(stage_)) {
      const Instruction& load = stage_.inner[id];
      if (scope_.kernel().buffers[load.slot].role == loop::Buffer::Role::kInput &&
          load.depends_on(columns_.index) && load.depends_on(stage_.reduced.back().index)) {
        return &load;
      }
    }
    return nullptr;
  }

  // Where this strip's share of the next weights starts, and the pace. They follow these in memory.
  std::pair<Pointer, Expr> fetch_ahead(const Expr& panels, const Axis& strips) {
    const Instruction* weights = streamed_load();
    if (weights == nullptr) return {scope_.address(buffer_, 0), 0};
    Expr count = panels * stage_.panel;
    Expr passes = 1;  // a byte of several fields is read once for each
    for (const Axis& axis : stage_.reduced) {
      Expr& factor = weights->depends_on(axis.index) ? count : passes;
      factor = factor * (&axis == &depth_ ? part_ : axis.extent);
    }
    const Expr pace = fetch_pace(strips.extent * passes);
    const Expr done = sym::floor_div(count * passes * pace * strips.index, kAlignment);
    return {scope_.address(weights->slot, weights->index[0] + count + sym::min(done, count)), pace};
  }

  Stage epilogue() const {
    const sym::Substitution in_strip{{rows_.index, first_row_ + height_.index},
                                     {columns_.index, first_column_ + width_.index}};
    Stage map{.axes = {height_, width_}, .body = stage_.body};
    for (Instruction& instruction : map.body) {
      for (Expr& index : instruction.index) index = sym::substitute(index, in_strip);
      if (instruction.op != loop::Op::kAccumulator) continue;
      instruction.op = loop::Op::kLoad;
      instruction.slot = buffer_;
      instruction.index = {first_sum_ + (Expr(height_.index) * buffer_columns_) + width_.index};
    }
    return map;
  }

  Scope& scope_;
  Emitter& e_;
  const Stage& stage_;
  const Axis& rows_;
  const Axis& columns_;
  const Axis& depth_;  // the first reduced axis
  Expr part_;
  bool has_parts_;
  Strip strip_;
  int64_t buffer_columns_;
  int buffer_;
  // Of the strip that is being emitted.
  Expr first_row_;
  Expr first_column_;
  Expr first_sum_;
  Axis height_;
  Axis width_;
};

}  // namespace

Strip strip_of(const Stage& stage, const Schedule& schedule) {
  const auto& [index, whole] = stage.reduced[0];
  const Expr part = part_length(stage);
  return outline_strip(stage, schedule, part == whole ? whole : sym::min(part, whole - index));
}

void emit_contraction(Scope& scope, const Stage& stage) { Contraction(scope, stage).emit(); }

}  // namespace frit::cpu
