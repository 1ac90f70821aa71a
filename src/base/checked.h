// Integer arithmetic on sizes, which must never overflow silently.
#pragma once

#include <cstdint>

#include "frit/error.h"

namespace frit {

class SizeOverflow : public ResourceError {
 public:
  SizeOverflow() : ResourceError("a size does not fit in 64 bits") {}
};

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) throw SizeOverflow();
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) throw SizeOverflow();
  return product;
}

/// Rounds the quotient towards minus infinity. `b` is not zero.
inline int64_t floor_divide(int64_t a, int64_t b) {
  if (b == -1) return checked_multiply(a, -1);
  return (a / b) - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

/// The result has the sign of `b`, which is not zero.
inline int64_t floor_modulo(int64_t a, int64_t b) {
  if (b == -1) return 0;
  const int64_t remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

inline int64_t round_up(int64_t value, int64_t multiple) {
  return checked_add(value, multiple - 1) / multiple * multiple;
}

}  // namespace frit
