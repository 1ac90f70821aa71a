// Cuts loops into runs, and walks the runs that fall to one thread.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "cuda/kernels/body.h"

namespace frit::cuda {

/// Whether the access reaches consecutive elements along the axis.
bool is_along(const loop::Instruction& access, Symbol axis);

/// How many points of the axis one thread should take together, where it runs these bodies.
int run_width(std::span<const loop::Body* const> bodies, const Axis& axis);

using RunVisitor = std::function<void(const Run&)>;

/// Visits run `number` of the axis. The last run may be short, and is then taken point by point.
/// The number is an int64 symbol's value below the number of runs.
void visit_run(Scope& scope, const Axis& axis, int width, Value number, const RunVisitor& visit);

/// The points of some axes in row-major order, as runs along the last axis.
class Runs {
 public:
  /// The width is the one that suits `body`.
  Runs(std::vector<Axis> axes, const loop::Body& body);
  Runs(std::vector<Axis> axes, int width) : axes_(std::move(axes)), width_(width) {}

  int width() const { return width_; }
  Expr count() const;
  void visit(Scope& scope, Value position, const RunVisitor& visit) const;

 private:
  std::vector<Axis> axes_;
  int width_ = 1;
};

/// The runs that one thread takes: first, first + step and so on.
struct Share {
  Value first;
  Value step;

  static Share whole(Emitter& e) { return {e.integer(0), e.integer(1)}; }
};

/// Visits a share of runs that may be very long, in chunks. After each chunk but the last,
/// `between_chunks` runs, and the walk ends early if the call is stopped.
void walk_in_chunks(Scope& scope, const Runs& runs, const Share& share, const RunVisitor& visit,
                    const std::function<void()>& between_chunks = {});

}  // namespace frit::cuda
