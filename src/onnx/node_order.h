// The standard wants each node after its producers, but graph editors leave files that have not.
#pragma once

#include <vector>

#include "onnx/model_proto.h"

namespace frit::onnx {

/// A file that is in order stays as it is. A cycle is a ModelError.
std::vector<const NodeProto*> in_dependency_order(const std::vector<NodeProto>& nodes);

}  // namespace frit::onnx
