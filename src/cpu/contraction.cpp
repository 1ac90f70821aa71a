// The one matrix multiplication. A strip of a few rows meets one panel after another. Each such
// tile's sums stay in registers over the whole depth, and then go to a small buffer on the stack.
// When the strip is done, the rest of the stage runs over that buffer as an ordinary map. A weight
// that is stored narrow is decoded in registers, once for each strip.
#include <algorithm>

#include "base/errors.h"
#include "base/ranges.h"
#include "cpu/arithmetic.h"
#include "cpu/stages.h"
#include "loop/contraction.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Instruction;
using loop::Stage;

// Keeps a strip's sums within a fifth of the nearest cache.
constexpr int64_t kMaxBufferColumns = 256;

// Steps of the depth in one pass of the inner loop. On Zen 3, four run a convolution a fifth faster
// than one does, since the loop and the prefetch no longer crowd the arithmetic. Eight gain
// nothing.
constexpr int kUnroll = 4;

// With many strips, a step fetches only a byte or two, and the pace needs a fraction.
constexpr int kFetchFractionBits = 4;

int choose_tile_rows(const Schedule& schedule, const Stage& stage) {
  // A vector of 8-byte elements takes two registers.
  const int rows = schedule.tile_rows / (dtype_size(stage.left().type()) == 8 ? 2 : 1);
  // More than a load and a cast needs registers of its own. On Zen 3, a product with 4-bit weights
  // takes a quarter longer if sums are spilled for it.
  return right_instructions(stage).size() > 2 ? rows - 1 : rows;
}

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
        vectors_(static_cast<int>(stage.panel) / lanes_),
        tile_rows_(choose_tile_rows(scope.schedule(), stage)),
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
      if (const Instruction* weights = streamed_load()) start_fetching(*weights, panels, strips);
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
    Value step;  // both in fractions of a byte
    Variable done;
  };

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

  // After the last panels come the first again. Fetching stays inside the buffer, because an
  // address that is not mapped costs a walk of the page tables every time.
  void start_fetching(const Instruction& right, const Axis& panels, const Axis& strips) {
    const Expr columns = panels.extent * stage_.panel;
    sym::Substitution next{{columns_.index, first_column_ + columns}};
    Expr depth = 1;
    Expr passes = strips.extent;  // a byte of several fields is read once for each
    for (const Axis& axis : stage_.reduced) {
      next[axis.index] = 0;
      Expr& factor = right.depends_on(axis.index) ? depth : passes;
      factor = factor * axis.extent;
    }
    const Expr size = scope_.kernel().buffers[right.slot].size;
    const Expr start =
        sym::min(sym::mod(sym::substitute(right.index[0], next), size), size - (columns * depth));
    const int64_t step_bytes = kUnroll * stage_.panel * dtype_size(right.dtype);
    fetch_ = {{scope_.address(right.slot, start).address},
              scope_.evaluate(sym::floor_div(step_bytes << kFetchFractionBits, passes)),
              e_.variable(e_.integer(0))};
  }

  void fetch_ahead() {
    const Value done = e_.get(fetch_->done);
    e_.prefetch(e_.offset(fetch_->next_panels, done >> kFetchFractionBits));
    e_.set(fetch_->done, done + fetch_->step);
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
    const Expr column = Expr(panel) * stage_.panel;
    const Value zero = e_.broadcast(e_.constant(Scalar::from_integer(type_, 0)), lanes_);
    std::vector<Variable> sums(static_cast<size_t>(rows) * vectors_);
    for (Variable& sum : sums) sum = e_.variable(zero);

    const Axis& depth = stage_.reduced.back();
    const Axis steps = scope_.new_axis(sym::floor_div(depth.extent, kUnroll));
    const Axis rest = scope_.new_axis(sym::mod(depth.extent, kUnroll));
    scope_.for_each(std::span(stage_.reduced).first(stage_.reduced.size() - 1), [&] {
      scope_.for_each(steps, [&] {
        if (fetch_) fetch_ahead();
        for (int i = 0; i < kUnroll; ++i)
          add_products(sums, column, (Expr(steps.index) * kUnroll) + i);
      });
      scope_.for_each(rest,
                      [&] { add_products(sums, column, (steps.extent * kUnroll) + rest.index); });
    });
    for (int i = 0; i < count_of(sums); ++i) {
      const Expr place = column + (i / vectors_ * buffer_columns_) + (i % vectors_ * lanes_);
      e_.store(scope_.address(buffer_, place), e_.get(sums[i]));
    }
  }

  // Adds the outer product at one position of the innermost reduced axis.
  void add_products(const std::vector<Variable>& sums, const Expr& column, const Expr& depth) {
    std::vector<Value> right(vectors_);
    for (int v = 0; v < vectors_; ++v)
      right[v] = right_operand(first_column_ + column + (v * lanes_), depth);
    for (int r = 0; r < count_of(sums) / vectors_; ++r) {
      const Value left = e_.broadcast(load_left(r, depth), lanes_);
      for (int v = 0; v < vectors_; ++v) {
        const Variable& sum = sums[(r * vectors_) + v];
        e_.set(sum, e_.multiply_add(left, right[v], e_.get(sum)));
      }
    }
  }

  // Rows past the end repeat the last one, and their sums are never read.
  Value load_left(int row, const Expr& depth) {
    const Instruction& load = stage_.left();
    scope_.bind(rows_.index, scope_.evaluate(sym::min(first_row_ + row, rows_.extent - 1)));
    const Expr offset = sym::substitute(load.index[0], {{stage_.reduced.back().index, depth}});
    return from_memory(e_.load(scope_.address(load.slot, offset), 1), load.dtype);
  }

  // Columns past the end are inside the last panel, and their sums are never read.
  Value right_operand(const Expr& column, const Expr& depth) {
    const sym::Substitution here{{columns_.index, column}, {stage_.reduced.back().index, depth}};
    std::vector<Value> values(stage_.inner.size());
    Value last;
    for (const int id : right_instructions(stage_)) {
      last = values[id] = emit_right(stage_.inner[id], here, values);
    }
    return e_.broadcast(last, lanes_);
  }

  Value emit_right(const Instruction& instruction, const sym::Substitution& here,
                   const std::vector<Value>& values) {
    if (instruction.op == loop::Op::kLiteral) return e_.constant(instruction.literal);
    if (instruction.index.empty()) {
      std::array<Value, 3> operands;
      for (int i = 0; i < count_of(operands); ++i) {
        if (instruction.operands[i] != loop::kNone) operands[i] = values[instruction.operands[i]];
      }
      return emit_arithmetic(instruction, operands);
    }
    const Expr index = sym::substitute(instruction.index[0], here);
    if (instruction.op == loop::Op::kIndex) return scope_.evaluate(index);
    const int lanes = instruction.depends_on(columns_.index) ? lanes_ : 1;
    return from_memory(e_.load(scope_.address(instruction.slot, index), lanes), instruction.dtype);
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
  int vectors_;  // in a row of a panel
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
