// Gives the values of a draft their partial types, through branches and loops too.
#pragma once

#include <cstdint>

#include "graph/draft.h"
#include "sym/shape_env.h"

namespace frit::builder {

/// What becomes of a node that is invalid for its operands.
enum class Faults : uint8_t {
  kRefuse,
  kRefuseUnsupported,  // any other fault is left
  kLeave,  // the results get no shapes, and compiling reports the node if a call can reach it
};

/// Infers the types of a statement's results, and of all the values in the statement's bodies.
/// `env` is the environment of the statement's scope, and learns nothing that holds only inside a
/// body.
void infer_statement(graph::Draft& draft, int statement, sym::ShapeEnv& env, Faults faults);

/// Sets the value's partial type, and also writes the value's shape in the user's names for sizes.
void set_type(graph::Draft::Value& value, graph::PartialType type, const sym::ShapeEnv& env);

/// The dtype and rank of `like`, with a new symbol for each size.
graph::PartialType of_any_size(const graph::PartialType& like, const std::string& name,
                               sym::ShapeEnv& env);

}  // namespace frit::builder
