// A tile's sums stay in registers over the whole depth that the function is given, over each run if
// the stage asks for runs, or over each block. A weight that is stored narrow is decoded in
// registers.
#include "cpu/strip.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "base/ranges.h"
#include "codegen/arithmetic.h"
#include "cpu/strip_values.h"
#include "os/memory.h"

namespace frit::cpu {
namespace {

using loop::Axis;
using loop::Instruction;

// The multiply-adds in one pass of the inner loop. On Zen 3, 48 run a convolution a fifth faster
// than 12 do, since the loop and the prefetch then do not crowd the arithmetic. More than 48 gain
// nothing.
constexpr int kProductsInPass = 48;

// One pass takes a whole block of 32 weights. More steps would overflow `Emitter::nibble_products`.
constexpr int64_t kStepsInBlockPass = 8;

// A strip fetches at most one cache line for this many lines that it reads. Where fewer strips
// share their weights, the wait for memory sets the pace, and the CPU's own prefetcher does as
// well.
constexpr int kLinesForFetch = 2;

class StripEmitter {
 public:
  StripEmitter(Emitter& emitter, const Strip& strip, const RegisterBlocking& blocking)
      : e_(emitter),
        scope_(emitter, strip.size_count, buffers_of(strip), blocking),
        strip_(strip),
        values_(scope_, strip),
        product_(strip.body[strip.product]),
        lanes_(blocking.lanes),
        vectors_(static_cast<int>(strip_.panel) / lanes_),
        rows_(strip.rows),
        unroll_(std::max(kProductsInPass / blocking.sums, 1)),
        sums_(scope_.add_buffer(
            {e_.scratch_argument().address,
             (strip_.is_decoder() ? strip.body[strip.right()] : strip.body.back()).type()})),
        fetched_(e_.variable(e_.integer(0))) {
    scope_.facts().declare_index(strip.panels.index, strip.panels.extent);
    for (const auto& [index, extent] : strip.depth) scope_.facts().declare_index(index, extent);
  }

  void emit() { strip_.is_decoder() ? emit_decoder() : emit_heights(0); }

 private:
  using Sums = std::vector<Variable>;
  using Points = std::vector<StripValues>;

  void emit_decoder() {
    const Variable done = e_.variable(e_.integer(0));
    const auto decode = [&](Points& points) {
      const Pointer start = e_.offset(scope_.address(sums_, 0), e_.get(done));
      int64_t count = 0;
      for (StripValues& values : points) {
        for (int v = 0; v < vectors_; ++v, count += lanes_) {
          e_.store(e_.offset(start, e_.integer(count)), values.get(strip_.right(), 0, v));
        }
      }
      e_.set(done, e_.get(done) + e_.integer(count));
    };
    scope_.bind(strip_.panels.index, e_.integer(0));
    if (strip_.has_blocks()) {
      scope_.for_each(strip_.depth[0], [&] { for_each_pass_of_block(decode); });
    } else {
      for_each_pass(0, strip_.depth.back().extent, decode);
    }
  }

  // There is a body for one row, and for each third of the tile, so a short strip wastes little.
  void emit_heights(int thirds) {
    const int rows = std::max(((rows_ * thirds) + 2) / 3, 1);
    const auto with_these_rows = [&] { scope_.for_each(strip_.panels, [&] { emit_tile(rows); }); };
    if (rows == rows_) {
      with_these_rows();
      return;
    }
    e_.branch(scope_.evaluate(strip_argument(kStripHeight)) <= e_.integer(rows), with_these_rows,
              [&] { emit_heights(thirds + 1); });
  }

  void emit_tile(int rows) {
    if (strip_.has_blocks()) return emit_blocks(rows);
    const Expr& depth = strip_.depth.back().extent;
    const int64_t length = strip_.run_length;
    if (length == 0) return emit_run(rows, 0, depth);
    const Axis runs = scope_.new_axis(sym::max(sym::ceil_div(depth, length), 1));
    const Expr start = Expr(runs.index) * length;
    scope_.for_each(runs, [&] { emit_run(rows, start, sym::min(depth - start, length)); });
  }

  Value zeros(DType dtype) {
    return e_.broadcast(e_.constant(Scalar::from_integer(dtype, 0)), lanes_);
  }

  Sums new_sums(int rows) {
    Sums sums(static_cast<size_t>(rows) * vectors_);
    for (Variable& sum : sums) sum = e_.variable(zeros(product_.type()));
    return sums;
  }

  Pointer place_of(int sum) {
    return scope_.address(sums_, (strip_argument(kStripSumsStride) * (sum / vectors_)) +
                                     (strip_.panel * Expr(strip_.panels.index)) +
                                     (int64_t{sum % vectors_} * lanes_));
  }

  // Sums a range of the innermost reduced axis, and adds the result to the sums of earlier ranges.
  void emit_run(int rows, const Expr& start, const Expr& length) {
    const Sums sums = new_sums(rows);
    for_each_pass(start, length, [&](Points& points) {
      if (count_of(points) == unroll_) {
        fetch_ahead(rows, unroll_);
        if (rows == rows_ && rows > 1) fetch_next_rows(points[0].point());
      }
      add_products(sums, points);
    });
    e_.branch(e_.integer(0) < scope_.evaluate(strip_argument(kStripAdds) + start), [&] {
      for (int i = 0; i < count_of(sums); ++i) {
        e_.set(sums[i], e_.load(place_of(i), lanes_) + e_.get(sums[i]));
      }
    });
    for (int i = 0; i < count_of(sums); ++i) e_.store(place_of(i), e_.get(sums[i]));
  }

  // Covers the depth, with only a range of its innermost axis.
  void for_each_pass(const Expr& start, const Expr& length,
                     const std::function<void(Points&)>& pass) {
    const Symbol index = strip_.depth.back().index;
    scope_.for_each(std::span(strip_.depth).first(strip_.depth.size() - 1), [&] {
      StripValues shared = values_;
      if (decodes(strip_.right())) shared.emit_invariants(index);
      const auto emit_passes = [&](const Expr& first, const Expr& count, int steps) {
        const Axis passes = scope_.new_axis(count);
        scope_.for_each(passes, [&] {
          Points points;
          for (int i = 0; i < steps; ++i) {
            points.push_back(shared.at({{index, first + (Expr(passes.index) * steps) + i}}));
          }
          pass(points);
        });
      };
      const Expr whole = sym::floor_div(length, unroll_);
      emit_passes(start, whole, unroll_);
      emit_passes(start + (whole * unroll_), sym::mod(length, unroll_), 1);
    });
  }

  // The sums of a block fill the registers, so the totals stay in memory.
  void emit_blocks(int rows) {
    const Instruction& term = strip_.body.back();
    e_.branch(equal(scope_.evaluate(strip_argument(kStripAdds)), e_.integer(0)), [&] {
      for (int i = 0; i < rows * vectors_; ++i) e_.store(place_of(i), zeros(term.type()));
    });
    scope_.for_each(strip_.depth[0], [&] {
      const Sums sums = new_sums(rows);
      for_each_pass_of_block([&](Points& points) {
        fetch_ahead(rows, count_of(points));
        add_products(sums, points);
      });
      StripValues values = values_;
      for (int i = 0; i < count_of(sums); ++i) {
        const auto get = [&](int id) { return values.get(id, i / vectors_, i % vectors_); };
        values.set(strip_.product + 1, i / vectors_, i % vectors_, e_.get(sums[i]));
        const Value total = e_.load(place_of(i), lanes_);
        e_.store(place_of(i),
                 term.op == loop::Op::kMul
                     ? e_.multiply_add(get(term.operands[0]), get(term.operands[1]), total)
                     : total + get(count_of(strip_.body) - 1));
      }
    });
  }

  // A pass takes a few steps of the block's first axis, and all of its other axes.
  void for_each_pass_of_block(const std::function<void(Points&)>& pass) {
    const std::vector<Axis> axes(strip_.depth.begin() + 1, strip_.depth.end());
    const int64_t length = axes[0].extent.offset();
    const int64_t inner = sym::product(extents(axes)).offset() / length;
    expect(inner <= kStepsInBlockPass, "a pass holds the inner axes of a block");
    const int64_t steps = std::gcd(length, kStepsInBlockPass / inner);
    const Axis passes = scope_.new_axis(length / steps);
    scope_.for_each(passes, [&] {
      Points points;
      for (int64_t flat = 0; flat < steps * inner; ++flat) {
        sym::Substitution point = point_at(axes, flat);
        point[axes[0].index] = point[axes[0].index] + (Expr(passes.index) * steps);
        points.push_back(values_.at(std::move(point)));
      }
      pass(points);
    });
  }

  // Weights come from main memory, more slowly than one strip uses them. So the next weights are
  // fetched a little at each pass, paced to arrive over all the strips that use the current
  // weights.
  void fetch_ahead(int rows, int64_t steps) {
    if (rows == 1 && e_.machine().streams_unaided) return;
    const int ahead = count_of(scope_.declared_buffers()) - 1;
    const int64_t bytes = steps * strip_.panel * dtype_size(scope_.declared_buffers()[1].dtype);
    const int64_t lines = std::max<int64_t>(bytes / kAlignment / kLinesForFetch, 1);
    const Value step =
        scope_.evaluate(sym::ceil_div(strip_argument(kStripPace) * (bytes / lines), kAlignment));
    Value done = e_.get(fetched_);
    for (int line = 0; line < lines; ++line, done = done + step) {
      e_.prefetch(e_.offset(scope_.address(ahead, 0), done));
    }
    e_.set(fetched_, done);
  }

  // A strip reads a little of each row in turn, which the CPU's own prefetcher does not follow. The
  // next strip's rows are usually one block of memory, so each pass fetches its share of that
  // block.
  void fetch_next_rows(sym::Substitution point) {
    Expr& position = point[strip_.depth.back().index];
    position = position * rows_;
    const Expr first = strip_argument(kStripRowOffsets);
    const Expr next = first + ((strip_argument(kStripRowOffsets + 1) - first) * rows_);
    e_.prefetch(scope_.address(0, next + sym::substitute(strip_.body[0].index[0], point)));
  }

  // Adds the outer product at each point.
  void add_products(const Sums& sums, Points& points) {
    const bool has_nibbles = product_.op == loop::Op::kNibbleDot;
    std::vector<std::optional<Value>> halves(sums.size());
    for (StripValues& values : points) {
      for (int v = 0; v < vectors_; ++v) values.get(strip_.right(), 0, v);
      for (int i = 0; i < count_of(sums); ++i) {
        const Value left = values.get(0, i / vectors_, 0);
        const Value right = values.get(strip_.right(), 0, i % vectors_);
        if (const auto products = has_nibbles ? e_.nibble_products(left, right) : std::nullopt) {
          halves[i] = halves[i] ? e_.opaque(*halves[i] + *products) : *products;
          continue;
        }
        const Value sum = e_.get(sums[i]);
        e_.set(sums[i], is_dot(product_.op) ? emit_dot(product_.op, left, right, sum)
                                            : e_.multiply_add(left, right, sum));
      }
    }
    for (int i = 0; i < count_of(sums); ++i) {
      if (halves[i]) e_.set(sums[i], e_.get(sums[i]) + e_.add_pairs(*halves[i]));
    }
  }

  Emitter& e_;
  Scope scope_;
  const Strip& strip_;
  StripValues values_;  // with nothing emitted
  const Instruction& product_;
  int lanes_;
  int vectors_;  // in a row of a panel
  int rows_;
  int unroll_;
  int sums_;
  Variable fetched_;  // in bytes
};

}  // namespace

std::vector<loop::Buffer> buffers_of(const Strip& strip) {
  std::vector<loop::Buffer> buffers;
  for (const Instruction& load : strip.body) {
    if (load.op == loop::Op::kLoad) buffers.push_back({.dtype = load.dtype});
  }
  buffers.push_back({.dtype = DType::kUInt8});
  return buffers;
}

void emit_strip(Emitter& emitter, const Strip& strip, const RegisterBlocking& blocking) {
  StripEmitter(emitter, strip, blocking).emit();
}

// The pace is in bytes fetched for each cache line that is read.
Expr fetch_pace(const Expr& strips) {
  return sym::ceil_div(kAlignment, sym::max(strips, kLinesForFetch));
}

}  // namespace frit::cpu
