// Projections are products of one left operand with several weights, such as attention's queries,
// keys and values, or a gated layer's two halves. As one kernel they cost one launch, and the
// threads share out all their columns. Each product keeps its own weights and its own epilogue.
#pragma once

#include <optional>

#include "fusion/group.h"

namespace frit::fusion {

/// The group with the definition at `position` added, if the definition and all the members are
/// projections of one operand. They share their rows. They share their columns too if the newcomer
/// reads a member's result, which it may do only at its own point.
std::optional<Group> with_projection(const StageGraph& stage_graph, Group group, int position);

}  // namespace frit::fusion
