// Refuses a model that is too large, before any of its tensors is read. A small file can stand for
// any amount of memory: its tensors may be sparse, share external data, or lie in functions.
#pragma once

#include "onnx/model_proto.h"

namespace frit::onnx {

/// Throws a ResourceError if the model is too large. The model's functions must be inlined already.
void refuse_excess(const ModelProto& model, const DataFolder& folder);

}  // namespace frit::onnx
