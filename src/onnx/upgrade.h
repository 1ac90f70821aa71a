// Rewrites a node of an older opset to mean the same under the newest definitions.
#pragma once

#include <cstdint>

#include "graph/draft.h"

namespace frit::onnx {

inline constexpr int64_t kOldestOpset = 1;
inline constexpr int64_t kNewestOpset = 29;

/// Upgrades a node of the given opset, and may add constants to the draft.
void upgrade(graph::Node& node, int64_t opset, graph::Draft& draft,
             const graph::Registry& registry);

/// Given an internal operator that `upgrade` puts in the place of an old softmax, names today's
/// operator, which means the same along the last axis. Empty for any other operator.
std::string_view newer_softmax(std::string_view op);
/// Puts today's softmax operator back wherever the draft's inferred types show that the axis is the
/// last.
void simplify_upgrades(graph::Draft& draft, const graph::Registry& registry);

/// The attribute as a tensor: a float32 or int64 scalar or vector. Null for text.
ConstantPtr as_constant(const graph::Attribute& attribute);

}  // namespace frit::onnx
