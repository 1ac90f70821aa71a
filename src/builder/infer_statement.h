// Gives the values of a draft their estimates, through branches and loops too.
#pragma once

#include <cstdint>

#include "graph/draft.h"
#include "sym/shape_env.h"

namespace frit::builder {

/// What becomes of a node that is invalid for its operands.
enum class Faults : uint8_t {
  kRefuse,
  kLeave,  // its results have no shapes, and compiling reports it if a call can reach it
};

/// Estimates the results of a statement, and all the values in its bodies. `env` is that of its
/// scope, and learns nothing that holds only inside a body.
void infer_statement(graph::Draft& draft, int statement, sym::ShapeEnv& env, Faults faults);

/// Also writes the shape in the user's names.
void set_type(graph::Draft::Value& value, graph::PartialType type, const sym::ShapeEnv& env);

/// The dtype and rank of `like`, with a new symbol for each size.
graph::PartialType of_any_size(const graph::PartialType& like, const std::string& name,
                               sym::ShapeEnv& env);

}  // namespace frit::builder
