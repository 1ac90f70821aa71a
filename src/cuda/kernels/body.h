// Emits a body for a *run*: a few neighbouring points that one thread takes together. The points
// take each instruction in turn, so that their loads are all under way at once, and consecutive
// elements move as one vector.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cuda/kernels/scope.h"

namespace frit::cuda {

/// The points at which `axis` is first, first + 1 and so on. With no axis, the run is the one point
/// that the scope has bound.
struct Run {
  std::optional<Symbol> axis;
  Expr first;
  int width = 1;
};

/// An instruction has a value for each point of a run, or else one value for all of them.
inline Value at_point(const Values& values, int point) {
  return values[values.size() == 1 ? 0 : point];
}

struct BodyContext {
  Run run;
  std::span<const Values> accumulators;
  /// Where this is false, nothing is stored to memory.
  Mask writes;
  /// Whether a store adds its operand to the element, atomically.
  bool adds = false;
};

/// Gives the values of each instruction. A store's values are its operand's. After a failed check
/// the point reaches no memory by an index that is data.
std::vector<Values> emit_body(Scope& scope, const loop::Body& body, const BodyContext& context);

}  // namespace frit::cuda
