// Runs an internal operator once for each entry of some sequences, as a Scan.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// An operator to run step by step. The operands are the states, then the sequences, and then the
/// values that stay fixed. Any operand may be left out. The operator gives the next value of each
/// state that is given, and then one entry of the result.
struct Steps {
  std::string_view op;
  Handles operands;
  Attributes attributes;
  int first_scanned = 0;
  int first_fixed = 0;
  /// The axis of the sequences, and of the result, along which the steps run.
  int axis = 0;
  bool is_reversed = false;
};

/// Gives the last states, and then the result.
Handles run_steps(const Expansion& call, Steps steps);

}  // namespace frit::ops
