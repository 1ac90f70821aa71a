// What resizing and sampling share: the elements around a coordinate, and the weight of each. An
// element's coordinate is its position.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// A linear filter, or a cubic one with Keys's coefficient.
struct Interpolation {
  bool is_cubic = false;
  double coefficient = 0;

  /// The distance from which the weight is 0.
  int radius() const { return is_cubic ? 2 : 1; }
  /// The weight at a distance from 0 up to the radius. The weight is exactly 1 or 0 where the
  /// distance is a whole number.
  loop::Value weight(loop::Value distance) const;
};

/// The index that is nearest to a whole number on an axis that is not empty. NaN gives 0.
Expr nearest_inside(loop::Value position, const Expr& size);

/// The type in which elements of this dtype are weighed, and their coordinates are computed.
DType interpolation_type(DType dtype);
/// Casts weighed elements back to `dtype`. Integers and bools round to the nearest value of that
/// dtype.
Handle from_interpolated(Handle x, DType dtype);

}  // namespace frit::ops
