#include "cpu/schedule/spreading.h"

#include "loop/builder.h"

namespace frit::cpu {

SpreadTile spread_tile(const BandTiles& tiles, const sym::Expr& points, const sym::Expr& threads,
                       sym::Facts& facts) {
  using sym::Expr;
  loop::Builder body(facts);
  const auto named = [&](const Expr& formula) {
    return body.bind(body.index(formula), sym::kMaxSize);
  };
  const Expr units = named(sym::ceil_div(points, tiles.unit));
  // Each thread gets as many tiles.
  const Expr wanted = sym::ceil_div(sym::ceil_div(units, tiles.units), threads) * threads;
  const Expr used = named(sym::max(sym::min(sym::min(wanted, units), tiles.count), 1));
  const auto start_of = [&](const Expr& item) {
    const Expr earlier_tiles = named(sym::ceil_div(item * used, tiles.count));
    return named(sym::min(sym::ceil_div(earlier_tiles * units, used) * tiles.unit, points));
  };
  const Expr start = start_of(tiles.tile);
  const Expr end = start_of(tiles.tile + 1);
  return {{.kind = loop::Stage::Kind::kLookup, .body = body.body()}, start, end - start};
}

}  // namespace frit::cpu
