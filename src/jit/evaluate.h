// Runs parts of a graph while compiling, for the passes that fold constants.
#pragma once

#include <vector>

#include "frit/model.h"
#include "target/target.h"

namespace frit::jit {

/// Implements `passes::Context::evaluate` for one pass, whose evaluations share one limit on work.
class ConstantEvaluator {
 public:
  /// The target's device is the host.
  ConstantEvaluator(const Options& options, target::Target& target, Cancellation& cancellation);

  /// The result is empty if the graph is better left for the calls to compute.
  std::vector<Tensor> operator()(const graph::Graph& graph);

 private:
  const Options& options_;
  target::Target& target_;
  Cancellation& cancellation_;
  int64_t spare_work_;
};

}  // namespace frit::jit
