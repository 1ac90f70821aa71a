// Runs parts of a graph while compiling, for the passes that fold constants.
#pragma once

#include <memory>
#include <vector>

#include "frit/model.h"
#include "target/target.h"

namespace frit::jit {

/// How some constants were computed from others.
struct Folding {
  exec::ExecutionPlan plan;
  /// A result expires unless the graph keeps it. There are no results if memory was short.
  std::vector<std::weak_ptr<const Constant>> results;
};

/// Implements `passes::Context::evaluate` for one pass, whose evaluations share one limit on work.
class ConstantEvaluator {
 public:
  /// The target's device is the host. `log`, unless it is null, gets each evaluation.
  ConstantEvaluator(const Options& options, target::Target& target, Cancellation& cancellation,
                    std::vector<Folding>* log = nullptr);

  /// The result is empty if the graph is better left for the calls to compute.
  std::vector<ConstantPtr> operator()(const graph::Graph& graph);
  /// Computes the outputs of a `Folding`'s plan. The result is empty if memory is short.
  std::vector<ConstantPtr> run(const exec::ExecutionPlan& plan) const;

 private:
  const Options& options_;
  target::Target& target_;
  Cancellation& cancellation_;
  std::vector<Folding>* log_;
  int64_t spare_work_;
};

}  // namespace frit::jit
