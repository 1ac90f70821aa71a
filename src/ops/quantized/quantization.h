// What the quantised operators share. A quantised tensor stands for (values - zero point) * scale.
#pragma once

#include "ops/common.h"

namespace frit::ops {

inline constexpr DTypeSet kByteTypes{DType::kInt8, DType::kUInt8};
inline constexpr DTypeSet kQuantizedTypes = kByteTypes | DTypeSet{DType::kInt16, DType::kUInt16};
/// The dtypes that QuantizeLinear makes.
inline constexpr DTypeSet kGridTypes =
    kQuantizedTypes | kNarrowIntegerTypes | kFloat8Types |
    DTypeSet{DType::kFloat6E2M3, DType::kFloat6E3M2, DType::kFloat4E2M1};
inline constexpr DTypeSet kScaleTypes{DType::kFloat16, DType::kBFloat16, DType::kFloat32};

/// A scale and a zero point, which both broadcast against the values that they describe.
struct Quantization {
  Handle scale;
  Handle zero_point;
};

/// The zero point operand, which must have this dtype, or a scalar 0 of this dtype if the operand
/// is left out.
Handle zero_point_input(const Expansion& call, int operand, DType dtype);
/// Reads one scale and one zero point for values of this dtype. The zero point is the operand after
/// the scale.
Quantization per_tensor(const Expansion& call, int scale, DType dtype);

/// The scale and the zero point of a call of DequantizeLinear.
Quantization dequantization_of(const Expansion& call);

/// values - zero_point, as int32.
Handle centered(Handle values, Handle zero_point);
/// (values - zero point) * scale, as float32.
Handle dequantize(Handle values, const Quantization& quantization);
/// Rounds a number of steps to the nearest whole number, adds the zero point, and saturates to the
/// zero point's dtype.
Handle to_grid(Handle steps, Handle zero_point);
Handle quantize(Handle x, const Quantization& quantization);

enum class Coverage : uint8_t { kWholeTensor, kEachRow };

/// The uint8 quantisation that is just wide enough for zero and for each element of a float32
/// tensor.
Quantization covering(Handle x, Coverage coverage = Coverage::kWholeTensor);

}  // namespace frit::ops
