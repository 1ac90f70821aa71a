// Finds all that a model needs and Frit lacks, so that its user learns of everything at once.
#pragma once

#include "graph/registry.h"
#include "onnx/model_proto.h"

namespace frit::onnx {

/// Null for an operator that files cannot use.
const graph::OpDef* find_op(const NodeProto& node, const graph::Registry& registry);

/// Throws one UnsupportedError that names each kind of missing piece, with its first user. What no
/// output depends on does not count: a model with such a piece loses its unused parts.
void refuse_missing_pieces(ModelProto& model, const graph::Registry& registry);

}  // namespace frit::onnx
