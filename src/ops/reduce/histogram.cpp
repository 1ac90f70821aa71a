// The passes over the data. The inner loops have fixed lengths and no branches, so that the C++
// compiler vectorises them. Each pass is compiled once more for AVX2.
#include "ops/reduce/histogram.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <type_traits>

#include "base/fail.h"
#include "ops/native.h"

namespace frit::ops {
namespace {

// With more bins, several tables would not stay in the cache, which costs more than waiting for
// earlier increments does.
constexpr int64_t kMostBinsForTables = 4096;
// A block is short, so that the processor overlaps one block's increments with the next block's
// divisions.
constexpr int kBlock = 32;
static_assert(kBlock % Tally::kMostTables == 0);

int64_t table_count(int64_t bins) { return bins <= kMostBinsForTables ? Tally::kMostTables : 1; }

enum class Float16 : int16_t {};

template <typename Element>
double to_double(Element element) {
  return static_cast<double>(element);
}

// The fields move to their places in a float32, and a product corrects the exponent's bias.
double to_double(Float16 element) {
  const auto bits = static_cast<uint32_t>(element);
  const uint32_t is_special = -static_cast<uint32_t>((bits & 0x7c00) == 0x7c00);
  const uint32_t moved = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13 | (is_special & 0x7f800000);
  return double{std::bit_cast<float>(moved)} * 0x1p112;
}

#ifdef __x86_64__
template <typename Pass, typename Element>
[[gnu::target("avx2"), gnu::flatten]] auto run_with_avx2(const Pass& pass,
                                                         std::span<const Element> elements) {
  return pass(elements);
}
#endif

template <typename Element, typename Pass>
auto run_as(const Pass& pass, const View& x, [[maybe_unused]] Vectors vectors) {
  const std::span<const Element> elements(elements_at<Element>(x.data), x.size());
#ifdef __x86_64__
  if (vectors == Vectors::kWidest && __builtin_cpu_supports("avx2")) {
    return run_with_avx2(pass, elements);
  }
#endif
  return pass(elements);
}

// Calls `pass` with the elements, as a span of their own type.
template <typename Pass>
auto run(const Pass& pass, const View& x, Vectors vectors) {
  switch (x.dtype) {
    case DType::kUInt8: return run_as<uint8_t>(pass, x, vectors);
    case DType::kInt8: return run_as<int8_t>(pass, x, vectors);
    case DType::kInt16: return run_as<int16_t>(pass, x, vectors);
    case DType::kInt32: return run_as<int32_t>(pass, x, vectors);
    case DType::kInt64: return run_as<int64_t>(pass, x, vectors);
    case DType::kFloat16: return run_as<Float16>(pass, x, vectors);
    case DType::kFloat32: return run_as<float>(pass, x, vectors);
    case DType::kFloat64: return run_as<double>(pass, x, vectors);
    default: bug("a histogram of this dtype was not refused");
  }
}

// Finds the least and the greatest element by integer keys, which are ordered as the values are. A
// NaN's key lies beyond the infinity of its sign, so a NaN shows at one end of the range.
struct Extremes {
  template <typename Element>
  using Key = std::conditional_t<
      std::is_integral_v<Element>, Element,
      std::conditional_t<sizeof(Element) == 2, int16_t,
                         std::conditional_t<sizeof(Element) == 4, int32_t, int64_t>>>;

  // Converts an element's bits to its key, and back.
  template <typename Element>
  static Key<Element> flip(Key<Element> bits) {
    if constexpr (std::is_integral_v<Element>) return bits;
    return bits ^ ((bits >> (8 * sizeof(bits) - 1)) & std::numeric_limits<Key<Element>>::max());
  }

  template <typename Element>
  Range operator()(std::span<const Element> elements) const {
    const auto key_at = [&](size_t i) {
      return flip<Element>(std::bit_cast<Key<Element>>(elements[i]));
    };
    Key<Element> least = key_at(0);
    Key<Element> most = least;
    const auto meet = [&](size_t i) {
      const Key<Element> key = key_at(i);
      least = key < least ? key : least;
      most = key > most ? key : most;
    };
    const size_t whole_blocks = elements.size() / kBlock * kBlock;
    for (size_t i = 0; i < whole_blocks; ++i) meet(i);
    for (size_t i = whole_blocks; i < elements.size(); ++i) meet(i);
    return {to_bound<Element>(least), to_bound<Element>(most)};
  }

  template <typename Element>
  static Bound to_bound(Key<Element> key) {
    if constexpr (std::is_integral_v<Element>) return key;
    return to_double(std::bit_cast<Element>(flip<Element>(key)));
  }
};

class Counter {
 public:
  Counter(const Range& range, const Tally& tally)
      : tally_(tally),
        low_(static_cast<double>(range.low)),
        high_(static_cast<double>(range.high)),
        bins_(static_cast<double>(tally.bins())),
        shrink_((range.high - range.low) * bins_ < 0x1p1023 ? 1 : 0x1p-64),
        start_(low_ * shrink_),
        width_((high_ * shrink_) - start_) {}

  template <typename Element>
  void operator()(std::span<const Element> elements) const {
    // Vectors convert a float64 only to 32 bits.
    const size_t whole_blocks = tally_.bins() <= INT32_MAX ? elements.size() / kBlock * kBlock : 0;
    count_blocks(elements.first(whole_blocks));
    for (const Element element : elements.subspan(whole_blocks)) {
      ++tally_.counts()[static_cast<int64_t>(place_of(to_double(element)))];
    }
  }

 private:
  // The value's place, whose whole part is the bin, or `bins` for a value that is skipped.
  double place_of(double value) const {
    const double place = ((value * shrink_) - start_) * bins_ / width_;
    const double last = bins_ - 1;
    const double capped = place < last ? place : last;
    // With a single choice between `capped` and `bins_`, the C++ compiler would branch around the
    // division.
    const double least = ((value >= low_) & (value <= high_)) ? 0 : bins_;
    return capped > least ? capped : least;
  }

  template <typename Element>
  void count_blocks(std::span<const Element> elements) const {
    std::array<int32_t, kBlock> tables{};
    for (int i = 0; i < kBlock; ++i) tables[i] = static_cast<int32_t>(tally_.table_for(i));
    int64_t* const counts = tally_.counts();
    for (size_t start = 0; start < elements.size(); start += kBlock) {
      std::array<int32_t, kBlock> count_indices;
      for (int i = 0; i < kBlock; ++i) {
        count_indices[i] =
            tables[i] + static_cast<int32_t>(place_of(to_double(elements[start + i])));
      }
#pragma GCC unroll 32
      for (int i = 0; i < kBlock; ++i) ++counts[count_indices[i]];
    }
  }

  Tally tally_;
  double low_;
  double high_;
  double bins_;
  // A power of two that keeps the width times the bins finite. This factor changes no bin: the only
  // bits that the factor can drop are far too small to count in a range so wide.
  double shrink_;
  double start_;
  double width_;
};

}  // namespace

int64_t Tally::size_for(int64_t bins) { return table_count(bins) * (bins + 1); }

Tally::Tally(int64_t bins, int64_t* memory)
    : bins_(bins), tables_(table_count(bins)), counts_(memory) {
  std::fill_n(counts_, size_for(bins), 0);
}

void Tally::write_totals(std::span<int64_t> totals) const {
  std::copy_n(counts_, bins_, totals.begin());
  for (int64_t table = 1; table < tables_; ++table) {
    for (int64_t bin = 0; bin < bins_; ++bin) totals[bin] += counts_[table_for(table) + bin];
  }
}

std::optional<Range> find_range(const View& x, Vectors vectors) {
  const Range range = run(Extremes(), x, vectors);
  if (!std::isfinite(range.low) || !std::isfinite(range.high)) return std::nullopt;
  return range;
}

void count_in_float64(const View& x, const Range& range, const Tally& tally, Vectors vectors) {
  run(Counter(range, tally), x, vectors);
}

}  // namespace frit::ops
