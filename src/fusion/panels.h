// Where a contraction finds its right operand once that is packed in panels.
#pragma once

#include <optional>
#include <vector>

#include "base/packing.h"
#include "fusion/network.h"

namespace frit::fusion {

/// The place of [depth..., column] among the panels of one matrix.
Expr panel_offset(const std::vector<loop::Axis>& depth, const Expr& column, int64_t panel);

/// The elements of such a matrix, with its last panel filled up.
Expr panel_elements(const std::vector<loop::Axis>& depth, const Expr& columns, int64_t panel);

struct PackedWeights {
  Packing packing;
  Expr offset;  // of the element that the load reads
};

/// The reduced axes that the panels of one of the right operand's loads cover. A scale has fewer
/// than its weight, and one that all columns share has no panels at all.
std::optional<std::vector<loop::Axis>> panel_depth(const Stage& contraction,
                                                   const Instruction& load);

/// How to pack what such a load reads ahead of time, if it is a fixed, strided view of a constant.
std::optional<PackedWeights> pack_weights(const Network& network, const Stage& contraction,
                                          const Instruction& load, int64_t panel);

}  // namespace frit::fusion
