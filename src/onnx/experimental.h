// The operators that ONNX's default domain had as experiments until opset 10, or that ONNX Runtime
// puts there, and that standard operators can restate. They are in no registry: the importer
// replaces each such node at once.
#pragma once

#include <string_view>

#include "graph/op_def.h"
#include "onnx/old_node.h"

namespace frit::onnx {

/// A definition that stands for the operator until its node is rewritten. Null for any other name.
const graph::OpDef* find_experimental_op(std::string_view name);

/// Rewrites the node in standard operators if it has such a definition, and returns whether it has.
bool rewrite_experimental(OldNode& old);

}  // namespace frit::onnx
