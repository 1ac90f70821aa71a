// Finds all that a model needs and Frit lacks, so that the user learns of everything at once.
#pragma once

#include "graph/registry.h"
#include "onnx/model_proto.h"

namespace frit::onnx {

/// The definition of the node's operator. Null for an operator that files cannot use.
const graph::OpDef* find_op(const NodeProto& node, const graph::Registry& registry);

/// Throws one UnsupportedError that names each kind of missing piece, with the first part of the
/// model that needs the piece. A piece that no output depends on does not count: a model with such
/// a piece loses its unused parts.
void refuse_missing_pieces(ModelProto& model, const graph::Registry& registry);

}  // namespace frit::onnx
