// The standard wants each node after its producers, but graph editors leave files that have not.
#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "onnx/model_proto.h"

namespace frit::onnx {

using Names = std::set<std::string_view>;

/// Those that the node or its bodies need from the graph around it.
Names names_read(const NodeProto& node);

/// A file that is in order stays as it is. A cycle is a ModelError.
std::vector<const NodeProto*> in_dependency_order(const std::vector<NodeProto>& nodes);

}  // namespace frit::onnx
