// All that the passes know of a target.
#pragma once

#include <cstdint>

namespace frit::graph {

struct TargetInfo {
  /// Whether convolutions are faster with the channel axis innermost.
  bool prefers_channels_last = true;
  /// How many products of bytes one `Op::kDot` should add: 2 or 4.
  int64_t dot_terms = 2;
};

}  // namespace frit::graph
