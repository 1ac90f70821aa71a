// The matrix product of quantised operands, for the operators that are built on it.
#pragma once

#include "ops/quantized/quantization.h"

namespace frit::ops {

/// Works on matrices throughout: a vector is one row on the left and one column on the right. A
/// scale or a zero point is one number, or a number for each row of A or each column of B.
class QuantizedProduct {
 public:
  QuantizedProduct(const Expansion& call, Handle a, Handle b);

  /// The exact product of the operands less their zero points, as int32.
  Handle sums(Handle a_zero_point, Handle b_zero_point) const;
  /// What a sum of 1 stands for, in float32 or wider. This scale broadcasts against the sums.
  Handle scale(Handle a_scale, Handle b_scale) const;
  /// Drops the axes that were added to make vectors into matrices.
  Handle finish(Handle result) const;

 private:
  const Expansion* call_;
  bool a_is_vector_;
  bool b_is_vector_;
  Handle a_;
  Handle b_;
};

/// The product of float32 `a` and quantised `b`. Each row of `a` is quantised by its own range.
Handle multiply_in_bytes(const Expansion& call, Handle a, Handle b, const Quantization& of_b);

/// Takes int32 sums, in which 1 stands for `scale`, to another quantisation.
Handle requantize(Handle sums, Handle scale, const Quantization& result);

}  // namespace frit::ops
