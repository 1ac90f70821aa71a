// A tree ensemble as its operator describes it, whichever form the operator has.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/common.h"

namespace frit::ops {

struct Forest {
  /// In the order of their numbers in TreeEnsemble.
  enum class Test : uint8_t { kAtMost, kLess, kAtLeast, kGreater, kEqual, kNotEqual, kMember };
  enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

  /// The position of a split, or the complement of a leaf's position.
  using Branch = int32_t;

  struct Split {
    int64_t feature = 0;
    Test test = Test::kAtMost;
    /// Where NaN goes, whatever the test is.
    bool is_missing_true = false;
    /// For `kMember`, the position of the set.
    int32_t set = 0;
    double threshold = 0;
    Branch if_true = 0;
    Branch if_false = 0;
  };

  struct Vote {
    int32_t leaf = 0;
    int64_t target = 0;
    double weight = 0;
  };

  std::vector<Split> splits;
  std::vector<Reals> sets;
  int32_t leaf_count = 0;
  std::vector<Vote> votes;
  std::vector<Branch> roots;
  int64_t targets = 0;
  Aggregate aggregate = Aggregate::kSum;
};

constexpr bool adds_votes(Forest::Aggregate aggregate) {
  return aggregate == Forest::Aggregate::kSum || aggregate == Forest::Aggregate::kAverage;
}

/// Reads TreeEnsemble's attributes.
Forest read_forest(const graph::Call& call);
/// Reads the nodes and votes of TreeEnsembleRegressor or TreeEnsembleClassifier. The names of the
/// votes' attributes start with `prefix`.
Forest read_old_forest(const graph::Call& call, const std::string& prefix);
/// An attribute of reals, or else its form as a tensor. Empty if the node has neither.
Reals reals_or_tensor(const graph::Call& call, const std::string& name);

/// Compiles the forest, and gives its aggregate for each row and target. The rows are float32 or
/// float64. A cycle is refused, and so is a feature or a target that is out of range.
Handle evaluate_forest(const Expansion& call, const Forest& forest, Handle rows);

}  // namespace frit::ops
