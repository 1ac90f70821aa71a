#include "ops/moments.h"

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

Handle inverse_deviation(const graph::Call& call, Handle variance) {
  const Handle epsilon = variance.like(call.attribute<double>("epsilon"));
  return graph::call("Reciprocal", {graph::call("Sqrt", {variance + epsilon})});
}

}  // namespace frit::ops
