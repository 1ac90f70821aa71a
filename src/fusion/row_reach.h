// Which rows of a value one row of a stage reads or writes. A value's *rows* lie along the first
// axis in memory, after the batch, that has more than one element.
#pragma once

#include <optional>

#include "fusion/group.h"

namespace frit::fusion {

/// The shared axes of a group that count its images and their rows, by the first member's indices.
struct RowAxes {
  std::optional<Symbol> image;  // empty if there is known to be one image
  Symbol row;
  Expr images;
  Expr rows;
};

/// The axes along which one of the group's accesses walks its value's images and rows.
std::optional<RowAxes> find_row_axes(const StageGraph& stage_graph, const Group& group,
                                     const Instruction& access);

/// `first` and `last` are as in `exec::Sweep::Read`.
struct RowReach {
  Expr first;
  Expr last;
  Expr height;  // the rows that one image of the value has
};

/// Empty unless the access stays in the stage's own image, and moves on steadily from row to row.
std::optional<RowReach> find_row_reach(const StageGraph& stage_graph, const Stage& stage,
                                       const Instruction& access, const RowAxes& axes);

}  // namespace frit::fusion
