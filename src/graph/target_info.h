// All that the passes and fusion know of the machine.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace frit::graph {

/// The sums of a contraction that stay in registers together.
struct Tile {
  int64_t rows = 6;
  int64_t columns = 16;  // in one packed panel
};

struct TargetInfo {
  /// From the best to the worst, where none is wasted. The last is one vector wide.
  std::vector<Tile> tiles{{}};
  /// The bytes that one thread's kernel should keep coming back to, in its nearest cache and in the
  /// largest one that it has to itself.
  int64_t near_cache_bytes = int64_t{32} << 10;
  int64_t cache_bytes = int64_t{512} << 10;
  /// Whether convolutions are faster with the channel axis innermost.
  bool prefers_channels_last = true;
  /// How many products of bytes one `Op::kDot` should add: 2 or 4.
  int64_t dot_terms = 2;

  /// The tile that covers so many columns at the least cost. They may be unknown.
  Tile tile_for(std::optional<int64_t> columns) const;
};

}  // namespace frit::graph
