// Works out small tensors while the graph is built, by running a node's own lowering on constants
// and symbolic sizes. This is how shape arithmetic comes to launch nothing, although no operator
// has a rule for shape arithmetic.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"
#include "sym/shape_env.h"

namespace frit::graph {

/// The node's result, if it is small and depends on constants and sizes alone.
std::optional<Value> fold(const Graph& graph, const Node& node, sym::ShapeEnv& env);

Value constant_value(ConstantPtr constant);
Value known_value(DType dtype, const Integers& shape, std::vector<Expr> contents);

/// The elements of a constant of integers or bools, if every element fits in an int64.
std::optional<std::vector<Expr>> constant_contents(const Constant& constant);

}  // namespace frit::graph
