// A tile's sums stay in registers over the whole depth that the function is given, or over each run
// if the stage asks for runs. A weight that is stored narrow is decoded in registers, once for each
// strip.
#include "cpu/strip.h"

#include <algorithm>

#include "base/ranges.h"
#include "cpu/arithmetic.h"
#include "os/memory.h"
#include "sym/substitute.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Instruction;

// The multiply-adds in one pass of the inner loop. On Zen 3, 48 run a convolution a fifth faster
// than 12 do, since the loop and the prefetch then do not crowd the arithmetic. More than 48 gain
// nothing.
constexpr int kProductsInPass = 48;

// A strip fetches at most one cache line for this many lines that it reads. Where fewer strips
// share their weights, the wait for memory sets the pace, and the CPU's own prefetcher does as
// well.
constexpr int kLinesForFetch = 2;

std::vector<loop::Buffer> buffers_of(const Strip& strip) {
  std::vector<loop::Buffer> buffers;
  for (const Instruction& load : strip.product) {
    if (load.op == loop::Op::kLoad) buffers.push_back({.dtype = load.dtype});
  }
  buffers.push_back({.dtype = DType::kUInt8});
  return buffers;
}

class StripEmitter {
 public:
  StripEmitter(Emitter& emitter, const Strip& strip, const RegisterBlocking& blocking)
      : e_(emitter),
        scope_(emitter, strip.size_count, buffers_of(strip), blocking),
        strip_(strip),
        type_(strip_.product.back().type()),
        lanes_(blocking.lanes),
        vectors_(static_cast<int>(strip_.panel) / lanes_),
        rows_(strip.rows),
        unroll_(std::max(kProductsInPass / blocking.sums, 1)),
        sums_(scope_.add_buffer({e_.scratch_argument().address, type_})),
        fetched_(e_.variable(e_.integer(0))) {
    scope_.facts().declare_index(strip.panels.index, strip.panels.extent);
    for (const auto& [index, extent] : strip.depth) scope_.facts().declare_index(index, extent);
  }

  // There is a body for one row, and for each third of the tile, so a short strip wastes little.
  void emit(int thirds = 0) {
    const int rows = std::max(((rows_ * thirds) + 2) / 3, 1);
    const auto with_these_rows = [&] { scope_.for_each(strip_.panels, [&] { emit_tile(rows); }); };
    if (rows == rows_) {
      with_these_rows();
      return;
    }
    e_.branch(scope_.evaluate(argument(kStripHeight)) <= e_.integer(rows), with_these_rows,
              [&] { emit(thirds + 1); });
  }

 private:
  using Sums = std::vector<Variable>;

  static Expr argument(int id) { return Symbol{Symbol::Kind::kSize, id}; }

  void emit_tile(int rows) {
    const Expr& depth = strip_.depth.back().extent;
    const int64_t length = strip_.run_length;
    if (length == 0) return emit_run(rows, 0, depth);
    const Axis runs = scope_.new_axis(sym::max(sym::ceil_div(depth, length), 1));
    const Expr start = Expr(runs.index) * length;
    scope_.for_each(runs, [&] { emit_run(rows, start, sym::min(depth - start, length)); });
  }

  // Sums a range of the innermost reduced axis, and adds the result to the sums of earlier ranges.
  void emit_run(int rows, const Expr& start, const Expr& length) {
    const Value zero = e_.broadcast(e_.constant(Scalar::from_integer(type_, 0)), lanes_);
    Sums sums(static_cast<size_t>(rows) * vectors_);
    for (Variable& sum : sums) sum = e_.variable(zero);
    scope_.for_each(std::span(strip_.depth).first(strip_.depth.size() - 1),
                    [&] { emit_passes(sums, start, length); });

    const auto place_of = [&](int i) {
      return scope_.address(sums_, (argument(kStripSumsStride) * (i / vectors_)) +
                                       (strip_.panel * Expr(strip_.panels.index)) +
                                       (int64_t{i % vectors_} * lanes_));
    };
    e_.branch(e_.integer(0) < scope_.evaluate(argument(kStripAdds) + start), [&] {
      for (int i = 0; i < count_of(sums); ++i) {
        e_.set(sums[i], e_.load(place_of(i), lanes_) + e_.get(sums[i]));
      }
    });
    for (int i = 0; i < count_of(sums); ++i) e_.store(place_of(i), e_.get(sums[i]));
  }

  void emit_passes(const Sums& sums, const Expr& start, const Expr& length) {
    const Axis passes = scope_.new_axis(sym::floor_div(length, unroll_));
    scope_.for_each(passes, [&] {
      fetch_ahead(unroll_);
      for (int i = 0; i < unroll_; ++i)
        add_products(sums, start + (Expr(passes.index) * unroll_) + i);
    });
    const Axis rest = scope_.new_axis(sym::mod(length, unroll_));
    scope_.for_each(rest,
                    [&] { add_products(sums, start + (passes.extent * unroll_) + rest.index); });
  }

  // Weights come from main memory, more slowly than one strip uses them. So the next weights are
  // fetched a little at each pass, paced to arrive over all the strips that use the current
  // weights.
  void fetch_ahead(int64_t steps) {
    const int ahead = count_of(scope_.declared_buffers()) - 1;
    const int64_t bytes = steps * strip_.panel * dtype_size(scope_.declared_buffers()[1].dtype);
    const int64_t lines = std::max<int64_t>(bytes / kAlignment / kLinesForFetch, 1);
    const Value step =
        scope_.evaluate(sym::ceil_div(argument(kStripPace) * (bytes / lines), kAlignment));
    Value done = e_.get(fetched_);
    for (int line = 0; line < lines; ++line, done = done + step) {
      e_.prefetch(e_.offset(scope_.address(ahead, 0), done));
    }
    e_.set(fetched_, done);
  }

  // Adds the outer product at one position of the innermost reduced axis.
  void add_products(const Sums& sums, const Expr& depth) {
    const sym::Substitution here{{strip_.depth.back().index, depth}};
    std::vector<Value> right(vectors_);
    for (int v = 0; v < vectors_; ++v) right[v] = right_operand(v, here);
    const Instruction& load = strip_.product[0];
    const Expr offset = sym::substitute(load.index[0], here);
    const bool is_dot = strip_.product.back().op == loop::Op::kDot;
    for (int r = 0; r < count_of(sums) / vectors_; ++r) {
      const Pointer at = scope_.address(load.ref, argument(kStripRowOffsets + r) + offset);
      const Value left = e_.broadcast(from_memory(e_.load(at, 1), load.dtype), lanes_);
      for (int v = 0; v < vectors_; ++v) {
        const Variable& sum = sums[(r * vectors_) + v];
        e_.set(sum, is_dot ? emit_dot(left, right[v], e_.get(sum))
                           : e_.multiply_add(left, right[v], e_.get(sum)));
      }
    }
  }

  Value right_operand(int vector, const sym::Substitution& here) {
    std::vector<Value> values(strip_.product.size() - 1);
    for (int id = 1; id < count_of(values); ++id) {
      values[id] = emit_right(strip_.product[id], vector, here, values);
    }
    return e_.broadcast(values.back(), lanes_);
  }

  Value emit_right(const Instruction& instruction, int vector, const sym::Substitution& here,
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
    const bool has_columns = instruction.depends_on(strip_.panels.index);
    const Pointer at = scope_.address(instruction.ref, index + (has_columns ? vector * lanes_ : 0));
    return from_memory(e_.load(at, has_columns ? lanes_ : 1), instruction.dtype);
  }

  Emitter& e_;
  Scope scope_;
  const Strip& strip_;
  DType type_;
  int lanes_;
  int vectors_;  // in a row of a panel
  int rows_;
  int unroll_;
  int sums_;
  Variable fetched_;  // in bytes
};

}  // namespace

void emit_strip(Emitter& emitter, const Strip& strip, const RegisterBlocking& blocking) {
  StripEmitter(emitter, strip, blocking).emit();
}

// The pace is in bytes fetched for each cache line that is read.
Expr fetch_pace(const Expr& strips) {
  return sym::ceil_div(kAlignment, sym::max(strips, kLinesForFetch));
}

}  // namespace frit::cpu
