// What gathers and scatters share. In each of these operators, operand 0 is the data, and operand 1
// holds indices into the data.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// The position on the data's `axis` that the indices hold at `index`, checked to be in range.
Expr read_position(Element& e, const Index& index, int axis);

/// Checks the shape of the indices of GatherElements or ScatterElements. An index gives a position
/// on the attribute "axis", and keeps its own position on every other axis.
void check_element_indices(const Inference& call);

/// How many positions make one tuple along the indices' last axis. A rank depends on this length,
/// so the function insists on one value.
int tuple_length(const Inference& call, int longest);

}  // namespace frit::ops
