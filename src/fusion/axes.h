// Rewriting the loops of a stage.
#pragma once

#include <vector>

#include "fusion/stage_graph.h"
#include "sym/substitute.h"

namespace frit::fusion {

/// Substitutes `symbols` in every extent and index, and in each loop's own index where that index
/// is given a new symbol.
void rename(Stage& stage, const sym::Substitution& symbols);

/// Whether `expr` would stay linear if `outer` and `inner` became one loop.
bool collapses(const Expr& expr, const loop::Axis& outer, const loop::Axis& inner);

/// `expr` in terms of the row-major `position` among the points of `axes`.
Expr at_position(Expr expr, const std::vector<loop::Axis>& axes, const Expr& position);

/// Makes one long loop of neighbouring loops, wherever no index would then need a division.
void merge_inner_loops(Stage& stage, sym::Facts& facts);
void merge_outer_loops(loop::Kernel& kernel, sym::Facts& facts);

}  // namespace frit::fusion
