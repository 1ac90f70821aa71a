// Quantising a result can take longer than the products before it. This rule folds the constants on
// the way from integers to bytes: the scales, the zero points, a bias, and the result's own scale.
#pragma once

#include "passes/rewriter.h"

namespace frit::passes {

/// Replaces a frit.Requantize by one multiply-add for each tensor of integers. The replacement may
/// round the other way near a tie, which moves a result by one step.
std::optional<graph::Handle> requantize_quickly(const Match& requantize);

}  // namespace frit::passes
