#include "sym/range.h"

#include <algorithm>

#include "base/checked.h"

namespace frit::sym {
namespace {

bool is_infinite(int64_t bound) { return bound == INT64_MIN || bound == INT64_MAX; }

// `unbounded` is the infinity on this bound's own side.
int64_t add_bounds(int64_t a, int64_t b, int64_t unbounded) {
  int64_t sum = 0;
  if (a == unbounded || b == unbounded || __builtin_add_overflow(a, b, &sum)) return unbounded;
  return sum;
}

int64_t multiply_bounds(int64_t a, int64_t b) {
  if (a == 0 || b == 0) return 0;
  int64_t product = 0;
  if (is_infinite(a) || is_infinite(b) || __builtin_mul_overflow(a, b, &product)) {
    return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
  }
  return product;
}

int64_t divide_bounds(int64_t a, int64_t b) { return is_infinite(a) ? a : floor_divide(a, b); }

}  // namespace

Range operator+(Range a, Range b) {
  return {add_bounds(a.low, b.low, INT64_MIN), add_bounds(a.high, b.high, INT64_MAX)};
}

Range operator*(Range a, Range b) {
  const auto [low, high] =
      std::minmax({multiply_bounds(a.low, b.low), multiply_bounds(a.low, b.high),
                   multiply_bounds(a.high, b.low), multiply_bounds(a.high, b.high)});
  return {low, high};
}

// A divisor of zero gives an unspecified result, so only the positive divisors count.
Range floor_div(Range a, Range b) {
  if (b.low < 0 || b.high == 0) return {};
  const int64_t least = std::max<int64_t>(b.low, 1);
  const int64_t low = a.low < 0 ? divide_bounds(a.low, least) : a.low / b.high;
  return {low, divide_bounds(a.high, a.high < 0 ? b.high : least)};
}

Range mod(Range a, Range b) {
  if (b.low < 0 || b.high == 0) return {};
  const int64_t high = is_infinite(b.high) ? b.high : b.high - 1;
  return {0, a.low >= 0 ? std::min(a.high, high) : high};
}

Range min(Range a, Range b) { return {std::min(a.low, b.low), std::min(a.high, b.high)}; }

Range max(Range a, Range b) { return {std::max(a.low, b.low), std::max(a.high, b.high)}; }

Range intersect(Range a, Range b) { return {std::max(a.low, b.low), std::min(a.high, b.high)}; }

}  // namespace frit::sym
