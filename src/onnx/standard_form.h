// Saying in ONNX's own operators what a draft says in Frit's, and back.
#pragma once

#include <set>

#include "graph/draft.h"
#include "graph/registry.h"

namespace frit::onnx {

/// Rewrites every statement that ONNX can say but not as it stands. A statement that is replaced
/// passes its name, tags and predecessors on to the one that now gives its results. The draft has
/// estimates. Returns the statements that were a While and are now a Loop.
std::set<int> standardize(graph::Draft& draft, const graph::Registry& registry);

/// Makes such a Loop the While that it was, unless someone has edited it into another form. The two
/// mean the same, but fuse differently, and so may round differently.
void restore_while(graph::Draft& draft, int loop, const graph::Registry& registry);

}  // namespace frit::onnx
