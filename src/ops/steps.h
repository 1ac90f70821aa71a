// Running an internal operator once for each entry of some sequences, as a Scan.
#pragma once

#include "ops/common.h"

namespace frit::ops {

/// The operands are states, then sequences, and then whatever stays fixed. Any may be left out. The
/// operator gives the next value of each state that is there, and then one entry of the result.
struct Steps {
  std::string_view op;
  Handles operands;
  Attributes attributes;
  int first_scanned = 0;
  int first_fixed = 0;
  /// Of the sequences and of the result.
  int axis = 0;
  bool is_reversed = false;
};

/// Gives the last states, and then the result.
Handles run_steps(const Expansion& call, Steps steps);

}  // namespace frit::ops
