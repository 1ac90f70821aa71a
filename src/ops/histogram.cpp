#include "ops/histogram.h"

#include <algorithm>
#include <cmath>

namespace frit::ops {
namespace {

// Beyond this the tables would not stay in the cache, which costs more than waiting does.
constexpr int64_t kMostBinsForTables = 4096;

int64_t table_count(int64_t bins) { return bins <= kMostBinsForTables ? Tally::kMostTables : 1; }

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

std::optional<Range> find_range(const View& x, Vectors /*vectors*/) {
  Range range{INFINITY, -INFINITY};
  for (int64_t i = 0; i < x.size(); ++i) {
    const Scalar element = x.element(i);
    const Bound value = is_float(x.dtype) ? Bound{element.real()} : element.integer();
    if (!std::isfinite(value)) return std::nullopt;
    range = {std::min(range.low, value), std::max(range.high, value)};
  }
  return range;
}

void count_in_float64(const View& x, const Range& range, const Tally& tally, Vectors /*vectors*/) {
  const auto bins = static_cast<double>(tally.bins());
  const double shrink = (range.high - range.low) * bins < 0x1p1023 ? 1 : 0x1p-64;
  const double low = static_cast<double>(range.low) * shrink;
  const double width = (static_cast<double>(range.high) * shrink) - low;
  for (int64_t i = 0; i < x.size(); ++i) {
    const double value = x.element(i).real();
    if (!(value >= range.low && value <= range.high)) continue;
    const double place = std::min(((value * shrink) - low) * bins / width, bins - 1);
    ++tally.counts()[tally.table_for(i) + static_cast<int64_t>(place)];
  }
}

}  // namespace frit::ops
