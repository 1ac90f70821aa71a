// What can be told of a call's results while a graph is being built, with no inputs at hand.
#pragma once

#include <vector>

#include "graph/draft.h"
#include "sym/shape_env.h"

namespace frit::builder {

/// Gives a partial type for each output of a node that has no body. The node's value ids must be
/// the draft's. A result whose rank only a call can tell has no shape. `env` is general, and learns
/// what the node requires. If the node is invalid, throws and leaves `env` as it was.
std::vector<graph::PartialType> infer_call(const graph::Draft& draft, const graph::Node& node,
                                           sym::ShapeEnv& env);

/// A new symbol for an axis of this value.
sym::Expr unknown_size(sym::ShapeEnv& env, const std::string& value, int axis);

}  // namespace frit::builder
