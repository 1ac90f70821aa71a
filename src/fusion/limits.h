// Loops that data cuts short. A stage keeps the extents of its whole tensors, from which tiles,
// scratch and the arena follow, and its *limits* say which points of its loops are needed.
#pragma once

#include <optional>
#include <vector>

#include "loop/ir.h"
#include "sym/facts.h"
#include "sym/substitute.h"

namespace frit::fusion {

/// A symbol that stands for an element of a table of int64s.
struct Lookup {
  sym::Symbol symbol;
  loop::Instruction load;
  /// With kMin or kMax, the symbol is the least or the greatest element over the rows of a tile.
  /// Otherwise each axis that moves the load has to be taken one point at a time.
  std::optional<loop::Op> over_tile;

  friend bool operator==(const Lookup&, const Lookup&) = default;
};

/// Only the points of `axis` from `first` up to `end` are needed.
struct Limit {
  sym::Symbol axis;
  sym::Expr first;
  sym::Expr end;
  /// Whether further points would change no result. Only such a limit has a `first` other than 0,
  /// or uses lookups over a tile, and its axis is never a shared axis.
  bool is_loose = false;

  friend bool operator==(const Limit&, const Limit&) = default;
};

struct Limits {
  /// The limits, and the indices of the stage, may use these symbols.
  std::vector<Lookup> lookups;
  std::vector<Limit> ranges;

  bool empty() const { return ranges.empty(); }
  /// How many points of the axis the limits that are not loose leave.
  sym::Expr length(const loop::Axis& axis) const;
  /// Whether a lookup wants the axis to be taken one point at a time.
  bool pins(sym::Symbol axis) const;
  /// Whether the limits are the same at every point of the stage.
  bool are_uniform() const;
  /// Adds the lookups and ranges of `other`, with its axes renamed.
  void add(const Limits& other, const sym::Substitution& axes);
  Limits without_loose() const;
};

/// The stage that binds the lookup's symbol. `tile` has the loop over a tile's rows, if any.
loop::Stage lookup_stage(const Lookup& lookup, std::vector<loop::Axis> tile, sym::Facts& facts);

/// Cuts each of the stage's loops that has a limit. A loop starts at a multiple of `alignment`.
void apply_limits(loop::Stage& stage, const Limits& limits, int64_t alignment, sym::Facts& facts);

}  // namespace frit::fusion
