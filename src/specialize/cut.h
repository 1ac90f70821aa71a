// Makes the nodes that had to be put off into a graph of their own.
#pragma once

#include "graph/registry.h"

namespace frit::specialize {

/// A node of frit.Continue that computes the outputs of `rest`, which has no inputs yet. The node
/// captures whatever `rest` reads and does not compute, by the ids that those values have there.
graph::Node cut_off(graph::Graph rest, const graph::Registry& registry);

}  // namespace frit::specialize
