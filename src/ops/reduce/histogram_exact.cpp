// Binning integers with no rounding, between any finite bounds. An estimate in float64 settles most
// elements, and 128-bit arithmetic settles the elements that lie near an edge.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/fail.h"
#include "ops/native.h"
#include "ops/reduce/histogram.h"

namespace frit::ops {
namespace {

using Wide = __int128;

// A 64-bit integer times a number of bins is far below 2^kSaturationBits, and twice that power
// still fits in a `Wide`.
constexpr int kSaturationBits = 124;

// significand * 2^exponent.
struct Dyadic {
  Wide significand = 0;
  int exponent = 0;
};

Dyadic to_dyadic(Bound bound) {
  int exponent = 0;
  const Bound fraction = std::frexp(bound, &exponent);
  return {static_cast<Wide>(std::ldexp(fraction, 64)), exponent - 64};
}

// value * 2^exponent, rounded up. A result that is too large saturates at 2^kSaturationBits, and
// keeps its sign.
Wide scale_up(Wide value, int exponent) {
  if (exponent <= 0) return -(-value >> std::min(-exponent, 127));
  const int shift = std::min(exponent, kSaturationBits);
  const Wide most = Wide{1} << (kSaturationBits - shift);
  return std::clamp(value, -most, most) << shift;
}

// a + b, rounded up and saturated as in `scale_up`. The terms are added in the unit nearest to 1 in
// which the coarser term is whole. Then only the finer term is rounded, which cannot change the
// sum's ceiling. And only the coarser term can saturate, where the finer term is too small to
// cancel it.
Wide sum_up(Dyadic a, Dyadic b) {
  if (a.exponent < b.exponent) std::swap(a, b);
  const int unit = std::clamp(0, b.exponent, a.exponent);
  return scale_up(
      scale_up(a.significand, a.exponent - unit) + scale_up(b.significand, b.exponent - unit),
      unit);
}

class ExactBins {
 public:
  // `first` is the least int64 in the range.
  ExactBins(const Range& range, int64_t bins, int64_t first)
      : low_(to_dyadic(range.low)), high_(to_dyadic(range.high)), bins_(bins), first_(first) {
    const Bound width = range.high - range.low;
    start_ = static_cast<double>((first - range.low) * bins / width);
    // A range that is narrower than 1 has no second integer to step to.
    step_ = static_cast<double>(bins / std::max<Bound>(width, 1));
    // The estimate is at most `bins`, and has a few roundings of 2^-53 each with no cancellation.
    margin_ = static_cast<double>(bins) * 0x1p-50;
  }

  // The bin of an element in the range.
  int64_t bin_of(int64_t x) const {
    const uint64_t steps = static_cast<uint64_t>(x) - static_cast<uint64_t>(first_);
    const double estimate = start_ + (static_cast<double>(steps) * step_);
    const auto least = static_cast<int64_t>(estimate - margin_);
    int64_t bin = std::min(static_cast<int64_t>(estimate + margin_), bins_ - 1);
    while (bin > least && !reaches(x, bin)) --bin;
    return bin;
  }

 private:
  // Whether (x - low) * bins >= bin * (high - low), with the integer alone on the left.
  bool reaches(int64_t x, int64_t bin) const {
    return Wide{x} * bins_ >= sum_up({low_.significand * (bins_ - bin), low_.exponent},
                                     {high_.significand * bin, high_.exponent});
  }

  Dyadic low_;
  Dyadic high_;
  int64_t bins_;
  int64_t first_;
  double start_;
  double step_;
  double margin_;
};

template <typename Integer>
void count_each(const View& x, const Range& range, const Tally& tally) {
  const Bound least = std::max<Bound>(std::ceil(range.low), INT64_MIN);
  const Bound most = std::min<Bound>(std::floor(range.high), INT64_MAX);
  if (least > most) return;
  const auto first = static_cast<int64_t>(least);
  const auto last = static_cast<int64_t>(most);
  const ExactBins bins(range, tally.bins(), first);
  const std::span<const Integer> elements(elements_at<Integer>(x.data), x.size());
  for (int64_t i = 0; i < std::ssize(elements); ++i) {
    if (elements[i] < first || elements[i] > last) continue;
    ++tally.counts()[tally.table_for(i) + bins.bin_of(elements[i])];
  }
}

// With ends that are multiples of a half, the formula is a quotient of two whole numbers of halves.
// Below 2^53 float64 holds both numbers, and never rounds their quotient up to an integer.
bool is_exact_in_float64(const Range& range, int64_t bins) {
  const auto is_plain = [&](Bound end) {
    return 2 * end == std::trunc(2 * end) && 4 * std::abs(end) * bins < 0x1p53;
  };
  return is_plain(range.low) && is_plain(range.high);
}

}  // namespace

void count_exactly(const View& x, const Range& range, const Tally& tally) {
  if (is_exact_in_float64(range, tally.bins())) return count_in_float64(x, range, tally);
  switch (x.dtype) {
    case DType::kUInt8: return count_each<uint8_t>(x, range, tally);
    case DType::kInt8: return count_each<int8_t>(x, range, tally);
    case DType::kInt16: return count_each<int16_t>(x, range, tally);
    case DType::kInt32: return count_each<int32_t>(x, range, tally);
    case DType::kInt64: return count_each<int64_t>(x, range, tally);
    default: bug("only integers are counted exactly");
  }
}

}  // namespace frit::ops
