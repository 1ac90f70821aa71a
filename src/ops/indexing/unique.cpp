// Unique, which is native because it sorts.
#include <algorithm>
#include <numeric>

#include "ops/common.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

// For each string, a number that orders it as its bytes do. Empty for any other dtype.
std::vector<uint64_t> string_ranks(const exec::NativeCall& call) {
  if (call.inputs[0].dtype != DType::kString) return {};
  const std::vector<std::string_view> texts = texts_of(call, 0);
  std::vector<std::string_view> sorted = texts;
  std::ranges::sort(sorted);
  return map_to_vector(texts, [&](std::string_view text) {
    return static_cast<uint64_t>(std::ranges::lower_bound(sorted, text) - sorted.begin());
  });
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
    const std::vector<uint64_t> ranks = string_ranks(call);
    for (int64_t position = 0; position < around.length; ++position) {
      for (int64_t i = 0; i < width; ++i) {
        const int64_t offset = around.offset(i / around.inner, position, i % around.inner);
        const uint64_t key = ranks.empty() ? sort_key(x, offset) : ranks[offset];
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

void add_unique(Registry& registry) {
  registry.add(OpDef("Unique", "The distinct elements, or entries along an axis, and their places.")
                   .input("X")
                   .output("Y")
                   .dtypes(kAllTypes | kStringType)
                   .output("indices", Arity::kOptional)
                   .output("inverse_indices", Arity::kOptional)
                   .output("counts", Arity::kOptional)
                   .optional_attribute<int64_t>("axis")
                   .attribute("sorted", 1)
                   .trait(Trait::kCounts)
                   .native(unique, find_unique));
}

}  // namespace frit::ops
