// Counting the elements of a tensor in equal bins: the arithmetic of Histc.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "tensor/view.h"

namespace frit::ops {

/// Holds every int64 and every float64 exactly, and the distance between two such numbers without
/// overflow.
using Bound = long double;
static_assert(std::numeric_limits<Bound>::digits >= 64);

/// A range that includes both its ends. The ends are finite.
struct Range {
  Bound low = 0;
  Bound high = 0;
};

/// Counts in several tables, in memory that belongs to the caller. Neighbouring elements go to
/// different tables, or else each increment of a popular bin would wait for the previous increment.
class Tally {
 public:
  static constexpr int kMostTables = 8;

  /// How many int64s a tally of this many bins needs.
  static int64_t size_for(int64_t bins);
  /// Sets every count to zero.
  Tally(int64_t bins, int64_t* memory);

  /// The number of bins. Each table has one more count, for the elements that are skipped.
  int64_t bins() const { return bins_; }
  int64_t* counts() const { return counts_; }
  /// Where in `counts` the table for the element at this position starts.
  int64_t table_for(int64_t position) const { return (position & (tables_ - 1)) * (bins_ + 1); }
  void write_totals(std::span<int64_t> totals) const;

 private:
  int64_t bins_;
  int64_t tables_;
  int64_t* counts_;
};

/// The vectors to work with. The results do not depend on this choice.
enum class Vectors : uint8_t { kPortable, kWidest };

/// The least and the greatest element of a tensor that is not empty. Gives nothing if any element
/// is not finite.
std::optional<Range> find_range(const View& x, Vectors vectors = Vectors::kWidest);

/// Counts each element in bin floor((x - low) * bins / (high - low)), computed in float64 as if the
/// exponent could not overflow. The range's ends are distinct float64s.
void count_in_float64(const View& x, const Range& range, const Tally& tally,
                      Vectors vectors = Vectors::kWidest);

/// Counts integers by the formula of `count_in_float64`, with no rounding. The range's ends are
/// distinct.
void count_exactly(const View& x, const Range& range, const Tally& tally);

}  // namespace frit::ops
