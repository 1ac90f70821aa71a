// Translates what a draft says in Frit's operators into ONNX's own operators, and back.
#pragma once

#include <set>

#include "graph/draft.h"
#include "graph/registry.h"

namespace frit::onnx {

/// Rewrites every statement that ONNX can express, but not as the statement stands. A statement
/// that is replaced passes its name, tags and predecessors on to the statement that takes over the
/// results. The draft's values must have their inferred types. Returns the statements that changed
/// from a While to a Loop.
std::set<int> standardize(graph::Draft& draft, const graph::Registry& registry);

/// Turns a Loop that `standardize` made back into a While, unless someone has edited the Loop's
/// structure. The Loop and the While mean the same, but fuse differently, and so may round
/// differently.
void restore_while(graph::Draft& draft, int loop, const graph::Registry& registry);

}  // namespace frit::onnx
