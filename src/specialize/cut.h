// Makes the nodes that had to be put off into a graph of their own, the continuation.
#pragma once

#include "graph/registry.h"

namespace frit::specialize {

/// Makes a node of frit.Continue that computes the outputs of the continuation `rest`, which has no
/// inputs yet. The node captures whatever `rest` reads and does not compute, by the ids that those
/// values have in `rest`.
graph::Node cut_off(graph::Graph rest, const graph::Registry& registry);

}  // namespace frit::specialize
