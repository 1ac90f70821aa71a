// Makes the nodes that had to be put off into a graph of their own, the continuation.
#pragma once

#include "graph/registry.h"

namespace frit::specialize {

/// Makes a node of frit.Continue that computes the outputs of the continuation `put_off`, which has
/// no inputs yet. The node captures whatever `put_off` reads and does not compute, by the ids that
/// those values have in `put_off`.
graph::Node cut_off(graph::Graph put_off, const graph::Registry& registry);

}  // namespace frit::specialize
