// TopK, which is native because it sorts.
#include <algorithm>
#include <cstring>

#include "ops/common.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

struct Ranked {
  uint64_t key;
  int64_t position;

  friend auto operator<=>(const Ranked&, const Ranked&) = default;
};

// The candidates of a row are weeded once they number twice the count that is wanted, and this many
// more, so that weeding takes a constant time for each candidate.
constexpr int64_t kSpareCandidates = 32;

// One row of TopK's operand.
class RankedRow {
 public:
  RankedRow(const View& x, int64_t start, const AroundAxis& around, bool wants_largest)
      : x_(x),
        start_(start),
        stride_(around.inner),
        length_(around.length),
        wants_largest_(wants_largest) {}

  // Puts the `count` best elements at the front of `space`, in order. Of equal elements, the
  // earlier element comes first.
  void find_best(int64_t count, std::span<Ranked> space, Poller& poller) const {
    const auto is_better = [&](const Ranked& a, const Ranked& b) {
      poller.count_step();
      return a < b;
    };
    const auto keep_best = [&](int64_t size) {
      std::ranges::nth_element(space.first(size), space.begin() + count - 1, is_better);
    };
    int64_t next = std::min(std::ssize(space), length_);
    for (int64_t i = 0; i < next; ++i) space[i] = ranked(i);
    keep_best(next);
    while (next < length_) {
      const Ranked bar = space[count - 1];
      int64_t size = count;
      while (size < std::ssize(space) && (next = next_rival(next, bar)) < length_) {
        const Ranked rival = ranked(next++);
        if (is_better(rival, bar)) space[size++] = rival;
      }
      keep_best(size);
    }
    std::ranges::sort(space.first(count), is_better);
  }

 private:
  Ranked ranked(int64_t i) const {
    const uint64_t key = sort_key(x_, start_ + (i * stride_));
    return {wants_largest_ ? ~key : key, i};
  }

  // Passes over the elements that are plainly no better than `bar`. Nearly all of a long row are
  // such, and comparing float32s is far cheaper than working out their keys.
  int64_t next_rival(int64_t from, const Ranked& bar) const {
    if (x_.dtype != DType::kFloat32) return from;
    constexpr int kBlock = 16;
    const float* row = elements_at<float>(x_.data) + start_;
    const float sign = wants_largest_ ? 1 : -1;
    const float limit = sign * row[bar.position * stride_];
    for (; stride_ == 1 && from + kBlock <= length_; from += kBlock) {
      int beaten = 0;
      for (int i = 0; i < kBlock; ++i) beaten += sign * row[from + i] <= limit ? 1 : 0;
      if (beaten < kBlock) break;
    }
    while (from < length_ && sign * row[from * stride_] <= limit) ++from;
    return from;
  }

  const View& x_;
  int64_t start_;
  int64_t stride_;
  int64_t length_;
  bool wants_largest_;
};

void find_top(const exec::NativeCall& call) {
  constexpr double kNanosecondsPerElement = 1;
  constexpr double kNanosecondsPerResult = 100;
  const View& x = call.inputs[0];
  const View values = call.results[0]->view();
  if (values.size() == 0) return;
  auto* indices = elements_at<int64_t>(call.results[1]->view().data);
  const AroundAxis from(x, axis_of(call));
  const AroundAxis to(values, axis_of(call));
  const int64_t bytes = dtype_size(x.dtype);
  const bool wants_largest = call.flag("largest");
  const int64_t room = std::min((2 * to.length) + kSpareCandidates, from.length);
  const auto find_in_rows = [&](int64_t begin, int64_t end, int worker) {
    const std::span ranked = scratch_of<Ranked>(call, worker, room);
    Poller poller(call.cancellation);
    for (int64_t row = begin; row < end; ++row) {
      const int64_t before = row / from.inner;
      const int64_t after = row % from.inner;
      RankedRow(x, from.offset(before, 0, after), from, wants_largest)
          .find_best(to.length, ranked, poller);
      for (int64_t i = 0; i < to.length; ++i) {
        const int64_t place = to.offset(before, i, after);
        indices[place] = ranked[i].position;
        std::memcpy(values.data + (place * bytes),
                    x.data + (from.offset(before, ranked[i].position, after) * bytes), bytes);
      }
    }
  };
  call.parallel_for(from.outer * from.inner,
                    (kNanosecondsPerElement * from.length) + (kNanosecondsPerResult * to.length),
                    find_in_rows);
}

graph::NativeUse top_k(Expansion& x) {
  const int axis = x.axis(x.integer("axis"), x.rank(0));
  one_element_input(x, 1);
  const Expr k = x.sizes(1)[0];
  x.env().require(sym::at_most(k, x.shape(0)[axis]), "at least K entries on its axis");
  const Type values = entries_type(x, axis, k);
  const Expr rows = sym::product(entries_type(x, axis, 1).shape);
  const Expr room = sym::min((k * 2) + kSpareCandidates, x.shape(0)[axis]);
  return {.operands = {x.input(0)},
          .results = {values, Type{DType::kInt64, values.shape}},
          .attributes = axis_attribute(axis),
          .scratch_bytes = x.workers(rows) * room * int64_t{sizeof(Ranked)}};
}

}  // namespace

void add_top_k(Registry& registry) {
  registry.add(OpDef("TopK", "The K largest or smallest entries along an axis, in order.")
                   .input("X")
                   .input("K", kInt64Type)
                   .giving_sizes()
                   .output("Values")
                   .output("Indices")
                   .dtypes(kNumericTypes)
                   .attribute("axis", -1)
                   .attribute("largest", 1)
                   .attribute("sorted", 1)
                   .native(top_k, find_top));
}

}  // namespace frit::ops
