// Runs one loop several points at a time, and chooses which loop that should be.
#pragma once

#include <functional>
#include <optional>

#include "cpu/scope.h"

namespace frit::cpu {

/// One step of a vector loop, in which the loop's index is width * step + lane.
struct Lanes {
  Symbol axis;
  Symbol step;
  Symbol lane;
  int width = 1;
  /// Which lanes exist, in the last step of a loop that does not come out even. The first lane
  /// always exists.
  Mask mask;
  /// How many lanes exist, if there is a mask.
  Expr count;

  /// `expr` in terms of the step and the lane.
  Expr spread(Scope& scope, const Expr& expr) const;
};

/// How far apart the lanes of one vector along the axis are in `offset`, if the lanes are evenly
/// spaced.
std::optional<Expr> lane_stride(Scope& scope, const Expr& offset, const loop::Axis& axis);

std::vector<loop::Axis> without(std::vector<loop::Axis> axes, const loop::Axis& removed);

/// Covers the axis with steps of `unroll` vectors, then of one vector, then one masked step.
void vector_loop(Scope& scope, const loop::Axis& axis, int unroll,
                 const std::function<void(const Lanes&)>& body);

struct VectorChoice {
  loop::Axis axis;
  bool is_reduced = false;
  /// The most vectors at a time along the axis for which no access stops being contiguous.
  int max_unroll = 1;
};

/// The axis along which the stage's accesses are cheapest, if the stage has any axis.
std::optional<VectorChoice> choose_vector_axis(Scope& scope, const loop::Stage& stage);

}  // namespace frit::cpu
