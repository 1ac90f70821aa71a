// A strip that reads its right operand where the operand lies. The vectors run along the axis on
// which that operand is contiguous: across the columns, as for attention's values, or down the
// depth, as for its keys. Either way, the order in which one result is summed does not depend on
// where in the strip the result is.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cpu/strip.h"
#include "cpu/strip_values.h"
#include "os/memory.h"

namespace frit::cpu {
namespace {

// Four chains of multiply-adds keep up with memory even for one row.
constexpr int kMaxChains = 4;
// The vectors go across all the columns for this many steps of the depth at a time, so that memory
// is read in order and the sums still stay in registers for a while.
constexpr int64_t kStepsAcross = 32;
// How many of the right operand's contiguous lines ahead to fetch: 8 KB, for heads of 64 floats.
constexpr int64_t kLinesAhead = 32;
// Lines that start within so many bytes of each other are one stream to the CPU's own prefetcher,
// which is then a quarter faster if it is left most of the work.
constexpr int64_t kMaxStreamedStride = 512;
// A column gives this many vectors before the next column does, so that a head is read in order.
constexpr int kVectorsDown = 4;

// Adds up the lanes of each vector, and gives the totals in order, in as few vectors as hold them.
// The number of vectors is a power of 2. Each step halves the lanes that hold one total.
std::vector<Value> fold_each(std::vector<Value> vectors) {
  codegen::Emitter& e = *vectors[0].emitter;
  for (int width = vectors[0].lanes; width > 1; width /= 2) {
    const int joined = std::min(count_of(vectors), 2);
    std::vector<int> low;
    std::vector<int> high;
    for (int lane = 0; lane < joined * vectors[0].lanes; ++lane) {
      (lane % width < width / 2 ? low : high).push_back(lane);
    }
    std::vector<Value> halved;
    for (int i = 0; i < count_of(vectors); i += joined) {
      const Value a = vectors[i];
      const Value b = vectors[i + joined - 1];
      halved.push_back(e.shuffle(a, b, low) + e.shuffle(a, b, high));
    }
    vectors = std::move(halved);
  }
  return vectors;
}

class InPlaceEmitter {
 public:
  InPlaceEmitter(Emitter& emitter, const Strip& strip, const RegisterBlocking& blocking)
      : e_(emitter),
        scope_(emitter, strip.size_count, buffers_of(strip), blocking),
        strip_(strip),
        right_(*std::ranges::find(strip.body, 1, &loop::Instruction::ref)),
        columns_(strip.panels),
        depth_(strip.depth[0]),
        type_(strip.body.back().type()),
        // A vector of 8-byte elements would take two registers.
        lanes_(dtype_size(type_) == 8 ? blocking.lanes / 2 : blocking.lanes),
        is_across_(sym::linear_in(right_.index[0], columns_.index)->stride == 1),
        sums_(scope_.add_buffer({e_.scratch_argument().address, type_})),
        partial_sums_(is_across_
                          ? scope_.add_buffer(e_.stack_array(type_, strip.rows * kMaxStripColumns))
                          : loop::kNone) {}

  void emit(int rows = 1) {
    const auto with_these_rows = [&] { is_across_ ? emit_across(rows) : emit_down(rows); };
    if (rows == strip_.rows) return with_these_rows();
    e_.branch(scope_.evaluate(strip_argument(kStripHeight)) <= e_.integer(rows), with_these_rows,
              [&] { emit(rows + 1); });
  }

 private:
  // How many vectors of sums each row has. Two fit any CPU's registers.
  int chains(int rows) const {
    const auto fitting = static_cast<unsigned>(scope_.blocking().sums / rows);
    return std::clamp(static_cast<int>(std::bit_floor(fitting)), 2, kMaxChains);
  }

  // Whether to fetch ahead of this one among a few neighbouring vectors.
  bool fetches(int vector) const {
    const int64_t size = dtype_size(right_.dtype);
    const Expr stride =
        sym::linear_in(right_.index[0], (is_across_ ? depth_ : columns_).index)->stride;
    const bool is_stream =
        stride.constant() && std::abs(stride.offset()) <= kMaxStreamedStride / size;
    return is_stream ? vector == 0 : int64_t{vector} * lanes_ * size % kAlignment == 0;
  }

  Value zeros(int lanes) {
    return e_.broadcast(e_.constant(Scalar::from_integer(type_, 0)), lanes);
  }

  Value first_lanes(const Expr& count) {
    return e_.iota(DType::kInt32, lanes_) < e_.convert(scope_.evaluate(count), DType::kInt32);
  }

  Value left(int row, const Expr& step, int lanes, const Mask& mask = {}) {
    const loop::Instruction& load = strip_.body[0];
    const Expr offset = sym::substitute(load.index[0], {{depth_.index, step}});
    const Pointer start = scope_.address(load.ref, offset + strip_argument(kStripRowOffsets + row));
    return from_memory(e_.load(start, lanes, mask), load.dtype);
  }

  Pointer right_address(const Expr& step, const Expr& column) {
    return scope_.address(right_.ref, sym::substitute(right_.index[0], {{depth_.index, step},
                                                                        {columns_.index, column}}));
  }

  // One vector of the right operand, with any arithmetic on it.
  Value right(const Expr& step, const Expr& column, const Mask& mask) {
    std::vector<Value> values(strip_.product);
    for (int id = 1; id < strip_.product; ++id) {
      const loop::Instruction& instruction = strip_.body[id];
      std::array<Value, 3> operands;
      for (int i = 0; i < count_of(operands); ++i) {
        if (instruction.operands[i] != loop::kNone) operands[i] = values[instruction.operands[i]];
      }
      if (&instruction == &right_) {
        values[id] = from_memory(e_.load(right_address(step, column), lanes_, mask), right_.dtype);
      } else {
        values[id] = instruction.op == loop::Op::kLiteral ? e_.constant(instruction.literal)
                                                          : emit_arithmetic(instruction, operands);
      }
    }
    return values.back();
  }

  // Stores the sums, or adds them to those of an earlier part.
  void finish(int row, const Expr& column, Value sums) {
    const Pointer place = scope_.address(sums_, (strip_argument(kStripSumsStride) * row) + column);
    const Value adds = e_.integer(0) < scope_.evaluate(strip_argument(kStripAdds));
    e_.store(place, select(adds, e_.load(place, sums.lanes) + sums, sums));
  }

  void emit_across(int rows) {
    const loop::Axis runs =
        scope_.new_axis(sym::max(sym::ceil_div(depth_.extent, kStepsAcross), 1));
    const int64_t wide = int64_t{chains(rows)} * lanes_;
    const loop::Axis tiles = scope_.new_axis(sym::floor_div(columns_.extent, wide));
    const loop::Axis rest = scope_.new_axis(sym::ceil_div(sym::mod(columns_.extent, wide), lanes_));
    scope_.for_each(runs, [&] {
      scope_.for_each(tiles,
                      [&] { tile_across(rows, chains(rows), runs, Expr(tiles.index) * wide, {}); });
      scope_.for_each(rest, [&] {
        const Expr column = (tiles.extent * wide) + (Expr(rest.index) * lanes_);
        tile_across(rows, 1, runs, column, first_lanes(columns_.extent - column));
      });
    });
  }

  // One run of the depth. The sums of lanes past the last column are never read.
  void tile_across(int rows, int vectors, const loop::Axis& runs, const Expr& first,
                   const Mask& mask) {
    const auto column = [&](int sum) { return first + (int64_t{sum % vectors} * lanes_); };
    const auto partial = [&](int sum) {
      return scope_.address(partial_sums_, (kMaxStripColumns * (sum / vectors)) + column(sum));
    };
    const Value run = scope_.evaluate(runs.index);
    std::vector<Variable> sums(static_cast<size_t>(rows) * vectors);
    for (int i = 0; i < count_of(sums); ++i) {
      sums[i] =
          e_.variable(select(e_.integer(0) < run, e_.load(partial(i), lanes_), zeros(lanes_)));
    }
    const Expr start = Expr(runs.index) * kStepsAcross;
    const loop::Axis steps = scope_.new_axis(sym::min(depth_.extent - start, kStepsAcross));
    scope_.for_each(steps, [&] {
      const Expr step = start + steps.index;
      std::vector<Value> rights;
      for (int v = 0; v < vectors; ++v) {
        if (fetches(v)) e_.prefetch(right_address(step + kLinesAhead, column(v)));
        rights.push_back(right(step, column(v), mask));
      }
      for (int row = 0; row < rows; ++row) {
        const Value factor = left(row, step, 1);
        for (int v = 0; v < vectors; ++v) {
          const Variable& sum = sums[(row * vectors) + v];
          e_.set(sum, e_.multiply_add(factor, rights[v], e_.get(sum)));
        }
      }
    });
    e_.branch(
        equal(run, scope_.evaluate(runs.extent - 1)),
        [&] {
          for (int i = 0; i < count_of(sums); ++i) finish(i / vectors, column(i), e_.get(sums[i]));
        },
        [&] {
          for (int i = 0; i < count_of(sums); ++i) e_.store(partial(i), e_.get(sums[i]));
        });
  }

  // Columns past the end repeat the last column.
  void emit_down(int rows) {
    const int count = chains(rows);
    const loop::Axis tiles = scope_.new_axis(sym::ceil_div(columns_.extent, count));
    const Expr first = Expr(tiles.index) * count;
    const int64_t wide = int64_t{kVectorsDown} * lanes_;
    const loop::Axis passes = scope_.new_axis(sym::floor_div(depth_.extent, wide));
    const loop::Axis rest = scope_.new_axis(sym::ceil_div(sym::mod(depth_.extent, wide), lanes_));
    scope_.for_each(tiles, [&] {
      std::vector<Variable> sums(static_cast<size_t>(rows) * count);
      for (Variable& sum : sums) sum = e_.variable(zeros(lanes_));
      scope_.for_each(passes, [&] {
        pass_down(sums, count, first, Expr(passes.index) * wide, kVectorsDown, {});
      });
      scope_.for_each(rest, [&] {
        const Expr step = (passes.extent * wide) + (Expr(rest.index) * lanes_);
        pass_down(sums, count, first, step, 1, first_lanes(depth_.extent - step));
      });
      std::vector<Value> vectors =
          map_to_vector(sums, [&](const Variable& sum) { return e_.get(sum); });
      vectors.resize(std::bit_ceil(vectors.size()), zeros(lanes_));
      const std::vector<Value> totals = fold_each(std::move(vectors));
      const int in_vector = totals[0].lanes;
      const int width = std::min(count, in_vector);
      for (int i = 0; i < count_of(sums); i += width) {
        finish(i / count, first + (i % count),
               e_.slice(totals[i / in_vector], i % in_vector, width));
      }
    });
  }

  // Takes some vectors from each of `count` columns. Arithmetic on the right operand may turn the
  // zeros of masked lanes into infinities.
  void pass_down(const std::vector<Variable>& sums, int count, const Expr& first, const Expr& start,
                 int vectors, const Mask& mask) {
    const int rows = count_of(sums) / count;
    const auto step = [&](int vector) { return start + (int64_t{vector} * lanes_); };
    std::vector<Value> lefts(static_cast<size_t>(rows) * vectors);
    for (int i = 0; i < count_of(lefts); ++i) {
      lefts[i] = left(i / vectors, step(i % vectors), lanes_, mask);
    }
    for (int i = 0; i < count; ++i) {
      const Expr column = sym::min(first + i, columns_.extent - 1);
      for (int v = 0; v < vectors; ++v) {
        if (fetches(v)) e_.prefetch(right_address(step(v), column + kLinesAhead));
        Value factor = right(step(v), column, mask);
        if (mask) factor = select(*mask, factor, zeros(lanes_));
        for (int row = 0; row < rows; ++row) {
          const Variable& sum = sums[(row * count) + i];
          e_.set(sum, e_.multiply_add(lefts[(row * vectors) + v], factor, e_.get(sum)));
        }
      }
    }
  }

  Emitter& e_;
  Scope scope_;
  const Strip& strip_;
  const loop::Instruction& right_;  // the right operand's load
  const loop::Axis& columns_;
  const loop::Axis& depth_;
  DType type_;
  int lanes_;
  bool is_across_;
  int sums_;
  int partial_sums_;  // of the runs so far
};

}  // namespace

void emit_strip_in_place(Emitter& emitter, const Strip& strip, const RegisterBlocking& blocking) {
  InPlaceEmitter(emitter, strip, blocking).emit();
}

}  // namespace frit::cpu
