// Bounds on how large a value can be, which tell a mask from an ordinary number.
#pragma once

#include <map>
#include <vector>

#include "fusion/demand/slicer.h"

namespace frit::fusion {

/// A number below this magnitude can neither hide a key nor show a hidden one.
inline constexpr double kOrdinaryMagnitude = 1e6;

class Magnitudes {
 public:
  /// An input of integers is taken to stay within `integer_bound`. The arguments outlive this
  /// object.
  Magnitudes(const StageGraph& stage_graph, const std::vector<Source>& sources,
             double integer_bound)
      : stage_graph_(stage_graph),
        sources_(sources),
        producers_(stage_graph.producers()),
        integer_bound_(integer_bound) {}

  /// A bound for an instruction that is no activation. The bound may be infinite.
  double of(const loop::Body& body, int id, int depth = 0) const;

  /// Whether nothing that makes the value looks like a mask. Activations have no bound, so this
  /// function looks at the other numbers that go into the last few stages.
  bool is_ordinary(ValueId id, int depth = 0) const;
  /// Whether no large number goes into the stages that make a contraction's operands.
  bool has_ordinary_factors(const Stage& contraction) const;

 private:
  double of_value(ValueId id, int depth) const;
  bool adds_no_mask(const Stage& stage, int depth) const;
  const Stage* producer(ValueId id) const;

  const StageGraph& stage_graph_;
  const std::vector<Source>& sources_;
  std::vector<int> producers_;
  double integer_bound_;
  mutable std::map<ValueId, double> bounds_;
  mutable std::map<ValueId, bool> are_ordinary_;
};

}  // namespace frit::fusion
