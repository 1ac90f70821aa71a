// What gathers and scatters share. Their operand 0 is data, and operand 1 holds indices into it.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// The position on the data's `axis` that the indices hold at `index`, checked to be in range.
Expr read_position(Element& e, const Index& index, int axis);

/// For indices that give a position on the attribute "axis" and otherwise stand for themselves.
void check_element_indices(const Inference& call);

/// How many positions make one tuple along the indices' last axis. A rank depends on it.
int tuple_length(const Inference& call, int longest);

}  // namespace frit::ops
