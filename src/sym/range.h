// Interval arithmetic. A bound that would overflow becomes infinite, which is always safe.
#pragma once

#include <cstdint>

namespace frit::sym {

/// Both ends are included. The extremes of int64 stand for the infinities.
struct Range {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
};

Range operator+(Range a, Range b);
Range operator*(Range a, Range b);
Range floor_div(Range a, Range b);
Range mod(Range a, Range b);
Range min(Range a, Range b);
Range max(Range a, Range b);
Range intersect(Range a, Range b);

}  // namespace frit::sym
