// Keys that stand for content.
#pragma once

#include <string>

#include "base/hash.h"
#include "graph/graph.h"

namespace frit::graph {

/// A key that is equal for values that have the same type and, as far as they are known, the same
/// elements.
std::string content_key(const Value& value);

/// A digest that is equal for source graphs that compile alike and give the same messages.
Digest digest(const Graph& graph);

}  // namespace frit::graph
