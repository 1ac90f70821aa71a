// The part of fusion that belongs to a target. Stages, inlining and the legality of a group are the
// same for all targets. Each target decides whether a group pays, how the group is tiled and how
// its weights are packed.
#pragma once

#include <optional>
#include <string_view>

#include "fusion/array_table.h"
#include "fusion/candidate.h"
#include "fusion/canonicalize.h"

namespace frit::fusion {

class Scheduler {
 public:
  virtual ~Scheduler() = default;

  /// Whether a contraction is faster on 16-bit floats than on float32s.
  virtual bool multiplies_16_bit_floats() const { return false; }
  /// Whether products with weights share a kernel if they have one left operand: see
  /// `with_projection`.
  virtual bool joins_projections() const { return false; }
  /// Whether `schedule` obeys a definition's `Limits`. If not, no definition gets any.
  virtual bool takes_limits() const { return false; }
  /// With a model, fusion arranges values in memory to suit the model: it transposes, writes a
  /// Concat's parts in place, and finds sweeps. `schedule` must then obey `Group::swept`.
  virtual std::optional<MemoryModel> memory_model() const { return std::nullopt; }
  /// Why a legal join would not pay, or nothing if the join would pay. `explain` shows the reason.
  virtual std::string_view why_unprofitable(const Candidate& candidate) const = 0;
  /// Why a finished group of several members makes no kernel, or nothing if it makes one.
  virtual std::string_view why_incomplete(const StageGraph& /*stage_graph*/,
                                          const Group& /*group*/) const {
    return {};
  }
  /// Makes the kernel of one group, and adds the arrays that the kernel reads and writes to
  /// `arrays`. `threads` is the size that holds a call's thread count.
  virtual UnnumberedKernel schedule(const StageGraph& stage_graph, const Group& group,
                                    const Expr& threads, ArrayTable& arrays) const = 0;
};

}  // namespace frit::fusion
