// Cuts a group's shared axes into tiles. One tile is one item of the kernel's work. Tile sizes are
// formulas of the call's sizes, so they add no guard, and they change no result.
#pragma once

#include <vector>

#include "cpu/schedule/tuning.h"
#include "fusion/group.h"

namespace frit::cpu {

using fusion::StageGraph;
using loop::Stage;
using sym::Expr;

/// Shared axes that are flattened into one and then cut up.
struct Band {
  enum class Role : uint8_t { kPlain, kRows, kColumns };

  std::vector<loop::Axis> axes;
  Role role = Role::kPlain;
  /// A tile is `units` times `unit` long, and `units` is at least 1.
  Expr units = 1;
  int64_t unit = 1;
  /// So many of the first axes are the rows of a sweep: see `Group::swept`.
  int swept = 0;

  /// Where among the axes' points the first tile starts, and how many points the tiles cover.
  Expr first() const { return swept == 0 ? 0 : Expr(fusion::kFirstSweptRow) * points_of_row(); }
  Expr extent() const { return (swept == 0 ? Expr(1) : fusion::kSweptRows) * points_of_row(); }
  Expr points_of_row() const {
    return sym::product(loop::extents({axes.begin() + swept, axes.end()}));
  }
};

Tile tile_of(const Stage& contraction, const Tuning& tuning);

/// Gives the bands in the order of the kernel's outer loops. All the stages already call the
/// `shared` axes by the same indices. If any stage is a contraction, exactly one band holds the
/// rows, and that band comes last unless `has_packed_weights`. Contractions that lie side by side
/// each have a band of columns, and those bands follow one another in a single loop.
std::vector<Band> choose_bands(const StageGraph& stage_graph, const std::vector<Stage>& stages,
                               const std::vector<loop::Axis>& shared, int swept,
                               const fusion::Limits& limits, bool has_packed_weights,
                               const Tuning& tuning, const Expr& threads);

}  // namespace frit::cpu
