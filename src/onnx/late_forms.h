// The dtypes, ranks and attribute values that ONNX's operators gained or lost in opsets 28 and 29.
// Frit takes them all in any opset, but a saved file must be valid in the opset that it names.
#pragma once

#include <cstdint>

#include "graph/draft.h"
#include "graph/registry.h"

namespace frit::onnx {

/// The opset that first allowed what the node does, or 0 if the node has no such late form. The
/// draft's values must have their inferred types.
int64_t opset_of_form(const graph::Node& node, const graph::Draft& draft);

/// Rewrites the statements that older opsets allow, and this opset does not.
void restate_dropped_forms(graph::Draft& draft, int64_t opset, const graph::Registry& registry);

}  // namespace frit::onnx
