// What the norms share: the statistics of data, and the precision that they are taken in.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// The float type that the attribute "stash_type" names.
DType stash_type(const graph::Call& call);
/// The first operand in the stash type, or in the operand's own compute type if the compute type is
/// wider.
Handle stashed(const Expansion& call);

/// The statistics of data over some axes. The reduced axes stay, with size 1.
struct Moments {
  Handle mean;
  Handle centred;
  Handle variance;
};

/// The variance is computed from the centred data, so a large mean does not cancel the variance.
Moments moments(Handle data, const Integers& axes);

/// Data whose squares can be summed over the axes, and neither overflow nor vanish: the data is in
/// a wider dtype, or else multiplied by `factor`, a power of 2 that broadcasts against the data.
struct Squarable {
  Handle data;
  Handle factor;
};
Squarable squarable(Handle data, const Integers& axes);

/// 1 / sqrt(variance + epsilon), where epsilon is the call's attribute.
Handle inverse_deviation(const graph::Call& call, Handle variance);

}  // namespace frit::ops
