// Gives the values of a draft their estimates, through branches and loops too.
#pragma once

#include <cstdint>

#include "graph/draft.h"
#include "sym/shape_env.h"

namespace frit::driver {

/// What becomes of a node that is invalid for its operands.
enum class Faults : uint8_t {
  kRefuse,
  kLeave,  // its results have no shapes, and compiling reports it if a call can reach it
};

/// Estimates the results of a step, and all the values in its bodies. `env` is that of its scope,
/// and learns nothing that holds only inside a body.
void estimate_step(graph::Draft& draft, int step, sym::ShapeEnv& env, Faults faults);

/// Also writes the shape in the user's names.
void set_estimate(graph::Draft::Value& value, graph::Estimate estimate, const sym::ShapeEnv& env);

/// The dtype and rank of `like`, with a new symbol for each size.
graph::Estimate of_any_size(const graph::Estimate& like, const std::string& name,
                            sym::ShapeEnv& env);

}  // namespace frit::driver
