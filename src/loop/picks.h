// Loads whose lanes are not adjacent, but lie in a fixed pattern within a few vectors.
#pragma once

#include <optional>
#include <vector>

#include "sym/expr.h"

namespace frit::loop {

/// An offset as `base + shift`, where only `shift` depends on the lane, and on nothing else.
struct Picks {
  sym::Expr base;
  sym::Expr shift;
  /// The shift of each lane. The shifts start at 0 and never fall.
  std::vector<int> shifts;
};

/// Empty if the offset has no such form, or if its lanes lie so far apart that a load for each lane
/// is as fast.
std::optional<Picks> find_picks(const sym::Expr& offset, sym::Symbol lane, int64_t lanes);

}  // namespace frit::loop
