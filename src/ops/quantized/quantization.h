// What the quantised operators share. A quantised tensor stands for (values - zero point) * scale.
#pragma once

#include "ops/common.h"

namespace frit::ops {

inline constexpr DTypeSet kByteTypes{DType::kInt8, DType::kUInt8};
inline constexpr DTypeSet kQuantizedTypes = kByteTypes | DTypeSet{DType::kInt16, DType::kUInt16};
inline constexpr DTypeSet kScaleTypes{DType::kFloat16, DType::kBFloat16, DType::kFloat32};

/// Both broadcast against the values that they describe.
struct Quantization {
  Handle scale;
  Handle zero_point;
};

/// The operand, or if it is left out a scalar 0. Either way it must have this dtype.
Handle zero_point_input(const Expansion& call, int operand, DType dtype);
/// One scale and one zero point, which is the operand after the scale, for values of this dtype.
Quantization per_tensor(const Expansion& call, int scale, DType dtype);

/// values - zero_point, as int32.
Handle centered(Handle values, Handle zero_point);
/// As float32.
Handle dequantize(Handle values, const Quantization& quantization);
/// Rounds a number of steps to the nearest, adds the zero point, and saturates to its dtype.
Handle to_grid(Handle steps, Handle zero_point);
Handle quantize(Handle x, const Quantization& quantization);

/// Of uint8, just wide enough for zero and for each element of a float32 tensor.
Quantization covering(Handle x);

}  // namespace frit::ops
