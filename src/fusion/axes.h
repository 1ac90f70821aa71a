// Rewriting the loops of a stage.
#pragma once

#include <utility>
#include <vector>

#include "fusion/stage_graph.h"
#include "sym/substitute.h"

namespace frit::fusion {

/// Substitutes `symbols` in every extent and index, and in each loop's own index where that index
/// is given a new symbol.
void rename(Stage& stage, const sym::Substitution& symbols);

/// Whether `expr` has no index in it, and so is the same for a whole launch.
bool is_of_sizes(const Expr& expr);

/// The stage's parallel or reduced loop with this index, or null.
const loop::Axis* find_loop(const Stage& stage, Symbol index);

/// Makes two parallel loops of one, and gives them.
std::pair<loop::Axis, loop::Axis> split_loop(Stage& stage, Symbol index, const Expr& outer,
                                             const Expr& inner, sym::Facts& facts);
/// Makes two axes of one of a value's axes. `split_index` then has to mend each access to the
/// value.
void split_shape(graph::Value& value, int axis, const Expr& outer, const Expr& inner);
void split_index(Instruction& access, int axis, const Expr& inner, const sym::Facts& facts);
/// Whether the index moves with a contraction's columns or depth, which have to stay plain strides.
bool is_stepped(const Stage& stage, const Expr& index);

/// Whether `expr` would stay linear if `outer` and `inner` became one loop.
bool collapses(const Expr& expr, const loop::Axis& outer, const loop::Axis& inner);

/// `expr` in terms of the row-major `position` among the points of `axes`.
Expr at_position(Expr expr, const std::vector<loop::Axis>& axes, const Expr& position);

/// Makes one long loop of neighbouring loops, wherever no index would then need a division.
void merge_inner_loops(Stage& stage, sym::Facts& facts);
void merge_outer_loops(loop::Kernel& kernel, sym::Facts& facts);

}  // namespace frit::fusion
