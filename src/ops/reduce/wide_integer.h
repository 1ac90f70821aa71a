// Signed integers of 128 bits in a lowering.
#pragma once

#include "loop/builder.h"

namespace frit::ops {

/// Two's complement, in two uint64s.
struct WideInteger {
  loop::Value high;
  loop::Value low;

  /// The product of an int64 and an int64 that is not negative.
  static WideInteger product(loop::Value a, loop::Value b);
  /// The number times 2^exponent, rounded up. A magnitude that is too large saturates at 2^124, so
  /// two results add up without overflow. The exponent is an int64.
  WideInteger scaled_up(loop::Value exponent) const;
};

WideInteger operator-(const WideInteger& a);
WideInteger operator+(const WideInteger& a, const WideInteger& b);
loop::Value operator<=(const WideInteger& a, const WideInteger& b);
WideInteger select(loop::Value condition, const WideInteger& then, const WideInteger& otherwise);

}  // namespace frit::ops
