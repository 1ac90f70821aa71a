// Graphs as text.
#pragma once

#include <string>

#include "graph/graph.h"

namespace frit::graph {

/// For a source graph, whose values have names and no types.
std::string source_to_string(const Graph& graph);

/// For a specialised graph.
std::string to_string(const Graph& graph, const sym::Namer& namer = sym::default_name);

/// Complete, except that a tensor shows only its type.
std::string to_string(const Attributes& attributes, const sym::Namer& namer = sym::default_name);

}  // namespace frit::graph
