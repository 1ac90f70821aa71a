// Graphs as text.
#pragma once

#include <string>

#include "graph/graph.h"

namespace frit::graph {

/// Prints a source graph, whose values have names and no types.
std::string source_to_string(const Graph& graph);

/// Prints a specialised graph, with each value's type.
std::string to_string(const Graph& graph, const sym::Namer& namer = sym::default_name);

/// Prints the attributes in full, except that a tensor of more than a few elements shows only its
/// type.
std::string to_string(const Attributes& attributes, const sym::Namer& namer = sym::default_name);

}  // namespace frit::graph
