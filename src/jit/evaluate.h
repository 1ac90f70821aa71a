// Runs a part of a graph while compiling, for the passes that fold constants.
#pragma once

#include <vector>

#include "frit/model.h"
#include "target/target.h"

namespace frit::jit {

/// Implements `passes::Context::evaluate`. The result is empty if the graph is better left for the
/// calls to compute.
std::vector<Tensor> evaluate_constants(const graph::Graph& graph, const Options& options,
                                       target::Target& target, Cancellation& cancellation);

}  // namespace frit::jit
