// The first step for every variant, and the only one that asks about sizes: gives each unknown size
// a symbol, and rebuilds the source graph from primitives, with types.
#pragma once

#include <optional>
#include <vector>

#include "graph/op_def.h"
#include "sym/shape_env.h"

namespace frit::passes {

/// The shape of each input in the call to compile for. Without a call, each input declares its
/// rank.
using CallShapes = std::optional<std::vector<graph::Integers>>;

graph::Graph specialize(const graph::Graph& source, const CallShapes& call,
                        const graph::Registry& registry, sym::ShapeEnv& env);

}  // namespace frit::passes
