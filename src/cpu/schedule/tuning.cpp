#include "cpu/schedule/tuning.h"

#include <algorithm>

#include "base/checked.h"

namespace frit::cpu {

Tile Tuning::tile_for(std::optional<int64_t> columns) const {
  const int64_t vector = tiles.back().columns;
  // An unknown count may be small, so an unknown count gets the narrowest of the tiles that are
  // efficient.
  const int64_t count = columns.value_or(2 * vector);
  // A tile of one vector loads more than it multiplies, and so is about a quarter slower.
  return std::ranges::min(tiles, {}, [&](const Tile& tile) {
    return round_up(count, tile.columns) * (tile.columns == vector ? 5 : 4);
  });
}

Tuning tuning_for(const Machine& machine) {
  const RegisterBlocking& blocking = machine.blocking;
  Tuning tuning{.tiles = {}, .cache_bytes = machine.cache_bytes};
  for (int vectors = blocking.tile_vectors; vectors > 0; --vectors) {
    tuning.tiles.push_back({blocking.tile_rows(vectors), int64_t{blocking.lanes} * vectors});
  }
  return tuning;
}

// Fewer than 16 channels would not fill the vectors of Winograd's transforms.
graph::TargetInfo target_info(const Machine& machine) {
  const int lanes = machine.blocking.lanes;
  return {.lanes = lanes,
          .dot_terms = machine.has_dot(4, lanes) ? 4 : 2,
          .dot_bytes = machine.has("dotprod") ? DType::kInt8 : DType::kUInt8,
          .has_block_dots = machine.has_dot(4, lanes) || machine.has_dot(2, lanes),
          .winograd = graph::WinogradCosts{.transform = 12, .fetch = 12, .least_channels = 16}};
}

}  // namespace frit::cpu
