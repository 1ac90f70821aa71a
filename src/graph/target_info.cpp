#include "graph/target_info.h"

#include <algorithm>

#include "base/checked.h"

namespace frit::graph {

Tile TargetInfo::tile_for(std::optional<int64_t> columns) const {
  const int64_t vector = tiles.back().columns;
  // An unknown count may be small, so it gets the narrowest of the tiles that are efficient.
  const int64_t count = columns.value_or(2 * vector);
  // A tile of one vector loads more than it multiplies, and is about a quarter slower for it.
  return std::ranges::min(tiles, {}, [&](const Tile& tile) {
    return round_up(count, tile.columns) * (tile.columns == vector ? 5 : 4);
  });
}

}  // namespace frit::graph
