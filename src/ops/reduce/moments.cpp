#include "ops/reduce/moments.h"

namespace frit::ops {

// The numbers are those that ONNX gives its dtypes.
DType stash_type(const graph::Call& call) {
  switch (call.integer("stash_type")) {
    case 1: return DType::kFloat32;
    case 10: return DType::kFloat16;
    case 11: return DType::kFloat64;
    case 16: return DType::kBFloat16;
    default: call.invalid("needs a stash_type that is a float type: 1, 10, 11 or 16");
  }
}

Handle stashed(const Expansion& call) {
  return stash_type(call) == DType::kFloat64 ? cast(call.input(0), DType::kFloat64)
                                             : widen(call.input(0));
}

Moments moments(Handle data, const Integers& axes) {
  const Handle mean = reduce(data, "mean", axes);
  const Handle centred = data - mean;
  return {mean, centred, reduce(centred * centred, "mean", axes)};
}

Squarable squarable(Handle data, const Integers& axes) {
  if (data.dtype() != DType::kFloat64) {
    const Handle wide =
        cast(data, data.dtype() == DType::kFloat16 ? DType::kFloat32 : DType::kFloat64);
    return {wide, wide.like(1)};
  }
  // After these factors the greatest magnitude lies between 2^-474 and 2^424, so its square is a
  // normal number with room for 2^48 more terms.
  const Handle greatest = reduce(call("Abs", {data}), "max", axes);
  const Handle is_huge = call("Greater", {greatest, data.like(0x1p400)});
  const Handle is_tiny = call("Less", {greatest, data.like(0x1p-400)});
  const Handle factor =
      where(is_huge, data.like(0x1p-600), where(is_tiny, data.like(0x1p600), data.like(1)));
  return {data * factor, factor};
}

Handle inverse_deviation(const graph::Call& call, Handle variance) {
  const Handle epsilon = variance.like(call.attribute<double>("epsilon"));
  return graph::call("Reciprocal", {graph::call("Sqrt", {variance + epsilon})});
}

}  // namespace frit::ops
