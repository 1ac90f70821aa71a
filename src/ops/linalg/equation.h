// Reads the equation of an Einsum.
#pragma once

#include <vector>

#include "graph/call.h"

namespace frit::ops {

/// One label for each axis. A letter's label is its character code, and the labels of an ellipsis
/// count up to -1, so that they line up from the right as in broadcasting.
using Labels = std::vector<int>;

struct Equation {
  std::vector<Labels> operands;
  Labels result;
};

/// The call's attribute "equation", checked against its operands' ranks.
Equation read_equation(const graph::Call& call);

}  // namespace frit::ops
