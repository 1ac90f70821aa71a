// One value of any dtype. A scalar's conversions are the definition that generated code must match.
// A scalar of a coded dtype is its code, as an unsigned integer.
#pragma once

#include <cstdint>
#include <string>

#include "tensor/dtype.h"

namespace frit {

class Scalar {
 public:
  Scalar() = default;

  /// The value as `dtype` holds it, converted as by `cast`.
  static Scalar from_integer(DType dtype, int64_t value);
  static Scalar from_real(DType dtype, double value);
  /// The inverse of `bits`.
  static Scalar from_bits(DType dtype, int64_t bits) { return {dtype, bits}; }
  /// The least and the greatest value of `dtype`, which for floats are the infinities.
  static Scalar lowest(DType dtype);
  static Scalar highest(DType dtype);

  /// Element `index` of the array at `data`, which need not be aligned.
  static Scalar load(DType dtype, const void* data, int64_t index);
  void store(void* data, int64_t index) const;

  DType dtype() const { return dtype_; }
  /// The bits and the dtype together determine the scalar.
  int64_t bits() const { return bits_; }
  /// The value of an integer or bool. A uint64 past the largest int64 comes out negative.
  int64_t integer() const { return bits_; }
  /// The value, to the nearest double.
  double real() const;

  /// Integers wrap. Floats round to nearest even, and become 16-bit floats by way of float32. A
  /// float becomes an integer by truncation, saturating, with NaN giving 0. Only zero is false.
  Scalar cast(DType dtype) const;

  std::string to_string() const;

  /// Compares bits, so a NaN equals itself and the two zeros differ.
  friend bool operator==(const Scalar&, const Scalar&) = default;

 private:
  Scalar(DType dtype, int64_t bits) : dtype_(dtype), bits_(bits) {}

  DType dtype_ = DType::kInt64;
  int64_t bits_ = 0;  // an integer extended to 64 bits, or the bits of a double
};

}  // namespace frit
