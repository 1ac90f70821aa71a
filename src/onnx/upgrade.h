// Rewrites a node of an older opset to mean the same under the newest definitions.
#pragma once

#include <cstdint>

#include "graph/registry.h"

namespace frit::onnx {

inline constexpr int64_t kOldestOpset = 7;
inline constexpr int64_t kNewestOpset = 27;

/// May add constants to the graph.
void upgrade(graph::Node& node, int64_t opset, graph::Graph& graph,
             const graph::Registry& registry);

/// The attribute as a tensor: a float32 or int64 scalar or vector. Null for text.
ConstantPtr as_constant(const graph::Attribute& attribute);

}  // namespace frit::onnx
