// Where a stage finds an operand once the operand is packed in panels.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "fusion/stage_graph.h"
#include "tensor/packing.h"

namespace frit::fusion {

/// The place of [depth..., column] among the panels of one matrix.
Expr panel_offset(const std::vector<loop::Axis>& depth, const Expr& column, int64_t panel);

/// The number of elements in a matrix that is packed in panels, with its last panel filled up.
Expr panel_elements(const std::vector<loop::Axis>& depth, const Expr& columns, int64_t panel);

/// The reduced axes that the panels of one of the right operand's loads cover. A scale has fewer
/// such axes than its weight, and a scale that all columns share has no panels at all.
std::optional<std::vector<loop::Axis>> panel_depth(const Stage& contraction,
                                                   const Instruction& load);

/// Whether a contraction's right operand is one load that lies as its one panel would.
bool is_panel_already(const StageGraph& stage_graph, const Stage& contraction);

struct PackedWeights {
  Packing packing;
  Expr offset;  // of the element that the load reads
};

/// The words that a load takes from a constant, in the order of the stage's loops.
PackedWeights pack_words(const StageGraph& stage_graph, const Stage& stage,
                         const Instruction& load);

/// How to pack ahead of time what the loads of a stage's inner body read, by the loads' positions.
/// Each packed load reads a fixed, strided view of a constant. A contraction's right operand goes
/// in panels. A reduction's weights are put in the order of the reduction's data, so that the same
/// vectors suit both weights and data.
std::map<int, PackedWeights> pack_weights(const StageGraph& stage_graph, const Stage& stage);

}  // namespace frit::fusion
