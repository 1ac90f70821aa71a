// Operators that are native because they sort.
#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "ops/common.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

struct Ranked {
  uint64_t key;
  int64_t position;

  friend auto operator<=>(const Ranked&, const Ranked&) = default;
};

// Of equal elements, the earlier element comes first.
void find_top(const exec::NativeCall& call) {
  constexpr double kNanosecondsPerElement = 5;
  const View& x = call.inputs[0];
  const View values = call.results[0]->view();
  if (values.size() == 0) return;
  auto* indices = elements_at<int64_t>(call.results[1]->view().data);
  const AroundAxis from(x, axis_of(call));
  const AroundAxis to(values, axis_of(call));
  const int64_t bytes = dtype_size(x.dtype);
  const uint64_t flip = call.flag("largest") ? UINT64_MAX : 0;
  const auto find_in_rows = [&](int64_t begin, int64_t end, int worker) {
    // A heap of the best elements so far, with the worst of them on top.
    const std::span ranked = scratch_of<Ranked>(call, worker, to.length);
    Poller poller(call.cancellation);
    const auto is_better = [&](const Ranked& a, const Ranked& b) {
      poller.count_step();
      return a < b;
    };
    for (int64_t row = begin; row < end; ++row) {
      const int64_t before = row / from.inner;
      const int64_t after = row % from.inner;
      const auto element = [&](int64_t i) {
        return Ranked{sort_key(x, from.offset(before, i, after)) ^ flip, i};
      };
      for (int64_t i = 0; i < to.length; ++i) ranked[i] = element(i);
      std::ranges::make_heap(ranked, is_better);
      for (int64_t i = to.length; i < from.length; ++i) {
        const Ranked next = element(i);
        if (!is_better(next, ranked.front())) continue;
        std::ranges::pop_heap(ranked, is_better);
        ranked.back() = next;
        std::ranges::push_heap(ranked, is_better);
      }
      std::ranges::sort_heap(ranked, is_better);
      for (int64_t i = 0; i < to.length; ++i) {
        const int64_t place = to.offset(before, i, after);
        indices[place] = ranked[i].position;
        std::memcpy(values.data + (place * bytes),
                    x.data + (from.offset(before, ranked[i].position, after) * bytes), bytes);
      }
    }
  };
  call.parallel_for(from.outer * from.inner, kNanosecondsPerElement * from.length, find_in_rows);
}

graph::NativeUse top_k(Expansion& x) {
  const int axis = x.axis(x.integer("axis"), x.rank(0));
  one_element_input(x, 1);
  const Expr k = x.sizes(1)[0];
  x.env().require(sym::at_most(k, x.shape(0)[axis]), "at least K entries on its axis");
  const Type values = entries_type(x, axis, k);
  const Expr rows = sym::product(entries_type(x, axis, 1).shape);
  return {.operands = {x.input(0)},
          .results = {values, Type{DType::kInt64, values.shape}},
          .attributes = axis_attribute(axis),
          .scratch_bytes = x.workers(rows) * k * int64_t{sizeof(Ranked)}};
}

// The positions along the axis, in the order of their entries. Equal entries make a run, in which
// the earliest position comes first.
struct Runs {
  Runs(const exec::NativeCall& call, std::optional<int> axis) {
    const View& x = call.inputs[0];
    const AroundAxis around(x, axis);
    const int64_t width = around.outer * around.inner;
    const std::span<int64_t> memory = resize_to_integers(call.scratch, (width + 2) * around.length);
    order = memory.first(around.length);
    const std::span<int64_t> space = memory.subspan(around.length, around.length);
    const std::span<int64_t> keys = memory.subspan(2 * around.length);
    const auto entry = [&](int64_t position) { return keys.subspan(position * width, width); };
    for (int64_t position = 0; position < around.length; ++position) {
      for (int64_t i = 0; i < width; ++i) {
        const uint64_t key =
            sort_key(x, around.offset(i / around.inner, position, i % around.inner));
        entry(position)[i] = static_cast<int64_t>(key) ^ INT64_MIN;
      }
    }
    Poller poller(call.cancellation);
    const auto compare = [&](int64_t a, int64_t b) {
      poller.count_step();
      return std::lexicographical_compare_three_way(entry(a).begin(), entry(a).end(),
                                                    entry(b).begin(), entry(b).end());
    };
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](int64_t a, int64_t b) {
      const std::strong_ordering ordering = compare(a, b);
      return std::is_eq(ordering) ? a < b : std::is_lt(ordering);
    });
    size_t count = 0;
    for (int64_t i = 0; i < around.length; ++i) {
      if (i == 0 || std::is_neq(compare(order[i - 1], order[i]))) space[count++] = i;
    }
    starts = space.first(count);
  }

  std::span<int64_t> order;
  std::span<int64_t> starts;  // where each run starts in `order`
};

void find_unique(const exec::NativeCall& call) {
  const std::optional<int> axis = axis_of(call);
  const bool is_sorted = call.flag("sorted");
  const auto [order, starts] = Runs(call, axis);
  const std::span<int64_t> firsts = resize_to_integers(*call.results[1], std::ssize(starts));
  const std::span<int64_t> inverse = resize_to_integers(*call.results[2], std::ssize(order));
  const std::span<int64_t> counts = resize_to_integers(*call.results[3], std::ssize(starts));
  std::ranges::transform(starts, firsts.begin(), [order = order](int64_t i) { return order[i]; });
  if (!is_sorted) std::ranges::sort(firsts);
  for (int64_t run = 0; run < std::ssize(starts); ++run) {
    const int64_t end = run + 1 < std::ssize(starts) ? starts[run + 1] : std::ssize(order);
    const int64_t place =
        is_sorted ? run : std::ranges::lower_bound(firsts, order[starts[run]]) - firsts.begin();
    counts[place] = end - starts[run];
    for (int64_t i = starts[run]; i < end; ++i) inverse[order[i]] = place;
  }
  take_entries(call.inputs[0], axis, firsts, *call.results[0]);
}

graph::NativeUse unique(Expansion& x) {
  const std::optional<int> axis = optional_axis(x);
  const Expr count = x.count();
  const Type for_each_result{DType::kInt64, {count}};
  const Type for_each_entry{DType::kInt64, {axis ? x.shape(0)[*axis] : sym::product(x.shape(0))}};
  return {
      .operands = {x.input(0)},
      .results = {entries_type(x, axis, count), for_each_result, for_each_entry, for_each_result},
      .attributes = axis_attribute(axis)};
}

}  // namespace

void add_sorting(Registry& registry) {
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
  registry.add(OpDef("Unique", "The distinct elements, or entries along an axis, and their places.")
                   .input("X")
                   .output("Y")
                   .output("indices", Arity::kOptional)
                   .output("inverse_indices", Arity::kOptional)
                   .output("counts", Arity::kOptional)
                   .optional_attribute<int64_t>("axis")
                   .attribute("sorted", 1)
                   .trait(Trait::kCounts)
                   .native(unique, find_unique));
}

}  // namespace frit::ops
