// Tiles for a band of which data leaves only the first points, as it does of packed tokens. The
// kernel has items for the whole band, and each thread starts with a run of items. So the tiles
// that have work are spread evenly over the items, and the other items are empty.
#pragma once

#include "loop/ir.h"
#include "sym/facts.h"

namespace frit::cpu {

struct BandTiles {
  sym::Expr tile;   // the item's own
  sym::Expr count;  // for the whole band
  /// A tile has at most `units` times `unit` points.
  sym::Expr units;
  int64_t unit = 1;
};

struct SpreadTile {
  /// Binds the symbols that the other two use.
  loop::Stage lookup;
  sym::Expr start;
  sym::Expr length;
};

/// The item's share of the band's first `points`.
SpreadTile spread_tile(const BandTiles& tiles, const sym::Expr& points, const sym::Expr& threads,
                       sym::Facts& facts);

}  // namespace frit::cpu
