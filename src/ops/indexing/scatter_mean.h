// The reduction "mean" of the scatters, in terms of scatters that add.
#pragma once

#include <functional>

#include "ops/common.h"

namespace frit::ops {

/// Adds updates to data of any dtype, always at the same indices.
using ScatteredSum = std::function<Handle(Handle data, Handle updates)>;

/// For each element of the data, the mean of that element and of the updates that reach it. A sum
/// that overflows does not spoil the mean. A mean of integers rounds down, and is exact for fewer
/// than 2^31 updates to one element.
Handle scattered_mean(Handle data, Handle updates, const ScatteredSum& sum);

}  // namespace frit::ops
