// When a contraction reads a right operand that is not a constant in place, and does not pack it.
// The two ways sum in different orders, so the choice follows the sizes and never the threads.
#pragma once

#include <vector>

#include "fusion/stage_graph.h"

namespace frit::cpu {

/// A contraction in a group takes all its columns in each tile, and so reads its whole right
/// operand for every few rows. That operand stays in cache only if one side is short, as most heads
/// are. This function tells whether one side is known to be short.
bool has_short_side(const loop::Stage& contraction, const sym::Facts& facts);

/// The largest head among the group's contractions that have no short side, or 0. Only attention
/// has such contractions.
sym::Expr head_size(const std::vector<loop::Stage>& group, const sym::Facts& facts);

/// A formula that is 1 for the sizes at which a contraction of the group reads in place, and
/// otherwise 0. `rows` is the number of rows that share the right operand.
sym::Expr reads_in_place(const fusion::StageGraph& stage_graph,
                         const std::vector<loop::Stage>& group, const loop::Stage& contraction,
                         const sym::Expr& rows);

}  // namespace frit::cpu
