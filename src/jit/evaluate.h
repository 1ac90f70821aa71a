// Runs a part of a graph while compiling, for the passes that fold constants.
#pragma once

#include <vector>

#include "frit/model.h"
#include "target/target.h"

namespace frit::jit {

/// As `passes::Context::evaluate`. It gives nothing if the graph is better left to the calls.
std::vector<Tensor> evaluate_constants(const graph::Graph& graph, const Options& options,
                                       target::Target& target, Cancellation& cancellation);

}  // namespace frit::jit
