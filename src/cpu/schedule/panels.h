// Where a stage finds an operand once that is packed in panels.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "fusion/stage_graph.h"
#include "tensor/packing.h"

namespace frit::cpu {

using fusion::StageGraph;
using loop::Instruction;
using loop::Op;
using loop::Stage;
using sym::Expr;

/// The place of [depth..., column] among the panels of one matrix.
Expr panel_offset(const std::vector<loop::Axis>& depth, const Expr& column, int64_t panel);

/// The elements of such a matrix, with its last panel filled up.
Expr panel_elements(const std::vector<loop::Axis>& depth, const Expr& columns, int64_t panel);

/// The reduced axes that the panels of one of the right operand's loads cover. A scale has fewer
/// than its weight, and one that all columns share has no panels at all.
std::optional<std::vector<loop::Axis>> panel_depth(const Stage& contraction,
                                                   const Instruction& load);

/// Whether a contraction's right operand is one load that lies as its one panel would.
bool is_panel_already(const StageGraph& stage_graph, const Stage& contraction);

struct PackedWeights {
  Packing packing;
  Expr offset;  // of the element that the load reads
};

/// How to pack ahead of time what the loads of a stage's inner body read, by their positions. Each
/// reads a fixed, strided view of a constant. A contraction's right operand goes in panels. A
/// reduction's weights are put in the order of its data, so that its vectors suit both.
std::map<int, PackedWeights> pack_weights(const StageGraph& stage_graph, const Stage& stage);

}  // namespace frit::cpu
