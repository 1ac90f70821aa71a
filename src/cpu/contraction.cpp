// The one matrix multiplication. A strip of a few rows meets one panel after another. Each such
// tile's sums stay in registers over the whole depth, and then go to a small buffer on the stack.
// When the strip is done, the rest of the stage runs over that buffer as an ordinary map.
#include <algorithm>

#include "base/errors.h"
#include "base/ranges.h"
#include "cpu/arithmetic.h"
#include "cpu/stages.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Instruction;
using loop::Stage;

// Keeps a strip's sums within a fifth of the nearest cache.
constexpr int64_t kMaxBufferColumns = 256;

class Contraction {
 public:
  Contraction(Scope& scope, const Stage& stage)
      : scope_(scope),
        e_(scope.emitter()),
        stage_(stage),
        rows_(stage.axes[stage.axes.size() - 2]),
        columns_(stage.axes.back()),
        type_(stage.left().type()),
        lanes_(scope.schedule().lanes),
        // A vector of 8-byte elements takes two registers.
        tile_rows_(scope.schedule().tile_rows / (dtype_size(type_) == 8 ? 2 : 1)),
        buffer_columns_(kMaxBufferColumns / stage.panel * stage.panel),
        buffer_(scope.add_buffer(e_.stack_array(type_, tile_rows_ * buffer_columns_))) {
    expect(stage.panel % lanes_ == 0, "a panel is a whole number of vectors");
  }

  void emit() {
    const Axis blocks = scope_.new_axis(sym::ceil_div(columns_.extent, buffer_columns_));
    const Axis strips = scope_.new_axis(sym::ceil_div(rows_.extent, tile_rows_));
    first_column_ = Expr(blocks.index) * buffer_columns_;
    first_row_ = Expr(strips.index) * tile_rows_;
    const Axis width = scope_.new_axis(sym::min(columns_.extent - first_column_, buffer_columns_));
    const Axis height = scope_.new_axis(sym::min(rows_.extent - first_row_, tile_rows_));
    const Axis panels = scope_.new_axis(sym::ceil_div(width.extent, stage_.panel));

    std::vector<Axis> outer(stage_.axes.begin(), stage_.axes.end() - 2);
    outer.push_back(blocks);
    scope_.for_each(outer, [&] {
      if (!scope_.is_scratch(stage_.right().slot)) start_fetching(panels, strips);
      scope_.for_each(strips, [&] {
        emit_strip(panels, height.extent, 1);
        emit_loops(scope_, epilogue(height, width));
      });
    });
  }

 private:
  // Weights come from main memory, more slowly than one strip uses them. So the panels that come
  // next are fetched a little at each step, paced to arrive over all the strips of these ones.
  struct Fetch {
    Pointer next_panels;
    Value bytes_per_step;
    Variable bytes_done;
  };

  void start_fetching(const Axis& panels, const Axis& strips) {
    sym::Substitution next{{columns_.index, first_column_ + (panels.extent * stage_.panel)}};
    for (const Axis& axis : stage_.reduced) next[axis.index] = 0;
    const Instruction& right = stage_.right();
    const int64_t row_bytes = stage_.panel * dtype_size(right.dtype);
    fetch_ = {{scope_.address(right.slot, sym::substitute(right.index[0], next)).address},
              scope_.evaluate(sym::ceil_div(row_bytes, strips.extent)),
              e_.variable(e_.integer(0))};
  }

  void fetch_ahead() {
    const Value done = e_.get(fetch_->bytes_done);
    e_.prefetch(e_.offset(fetch_->next_panels, done));
    e_.set(fetch_->bytes_done, done + fetch_->bytes_per_step);
  }

  // There is a body for each third of the tile's height, so a short strip wastes little.
  void emit_strip(const Axis& panels, const Expr& height, int thirds) {
    const int rows = ((tile_rows_ * thirds) + 2) / 3;
    const auto with_these_rows = [&] {
      scope_.for_each(panels, [&] { emit_tile(panels.index, rows); });
    };
    if (scope_.facts().proves(sym::at_most(height, rows))) {
      with_these_rows();
      return;
    }
    e_.branch(scope_.evaluate(height) <= e_.integer(rows), with_these_rows,
              [&] { emit_strip(panels, height, thirds + 1); });
  }

  void emit_tile(Symbol panel, int rows) {
    const int vectors = static_cast<int>(stage_.panel) / lanes_;
    const Expr column = Expr(panel) * stage_.panel;
    const Value zero = e_.broadcast(e_.constant(Scalar::from_integer(type_, 0)), lanes_);
    std::vector<Variable> sums(static_cast<size_t>(rows) * vectors);
    for (Variable& sum : sums) sum = e_.variable(zero);

    scope_.for_each(stage_.reduced, [&] {
      if (fetch_) fetch_ahead();
      std::vector<Value> right(vectors);
      for (int v = 0; v < vectors; ++v)
        right[v] = load_right(first_column_ + column + (v * lanes_));
      for (int r = 0; r < rows; ++r) {
        const Value left = e_.broadcast(load_left(r), lanes_);
        for (int v = 0; v < vectors; ++v) {
          const Variable& sum = sums[(r * vectors) + v];
          e_.set(sum, e_.multiply_add(left, right[v], e_.get(sum)));
        }
      }
    });
    for (int i = 0; i < count_of(sums); ++i) {
      const Expr place = column + (i / vectors * buffer_columns_) + (i % vectors * lanes_);
      e_.store(scope_.address(buffer_, place), e_.get(sums[i]));
    }
  }

  // Rows past the end repeat the last one, and their sums are never read.
  Value load_left(int row) {
    const Instruction& load = stage_.left();
    scope_.bind(rows_.index, scope_.evaluate(sym::min(first_row_ + row, rows_.extent - 1)));
    return from_memory(e_.load(scope_.address(load.slot, load.index[0]), 1), load.dtype);
  }

  // Columns past the end are inside the last panel, and their sums are never read.
  Value load_right(const Expr& column) {
    const Instruction& load = stage_.right();
    const Expr offset = sym::substitute(load.index[0], {{columns_.index, column}});
    return from_memory(e_.load(scope_.address(load.slot, offset), lanes_), load.dtype);
  }

  Stage epilogue(const Axis& row, const Axis& column) const {
    const sym::Substitution in_strip{{rows_.index, first_row_ + row.index},
                                     {columns_.index, first_column_ + column.index}};
    Stage map{.axes = {row, column}, .body = stage_.body};
    for (Instruction& instruction : map.body) {
      for (Expr& index : instruction.index) index = sym::substitute(index, in_strip);
      if (instruction.op != loop::Op::kAccumulator) continue;
      instruction.op = loop::Op::kLoad;
      instruction.slot = buffer_;
      instruction.index = {(Expr(row.index) * buffer_columns_) + column.index};
    }
    return map;
  }

  Scope& scope_;
  Emitter& e_;
  const Stage& stage_;
  const Axis& rows_;
  const Axis& columns_;
  DType type_;
  int lanes_;
  int tile_rows_;
  int64_t buffer_columns_;
  int buffer_;
  Expr first_row_;  // of the strip being emitted
  Expr first_column_;
  std::optional<Fetch> fetch_;
};

}  // namespace

void emit_contraction(Scope& scope, const Stage& stage) { Contraction(scope, stage).emit(); }

}  // namespace frit::cpu
