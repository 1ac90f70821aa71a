// The standard wants each node after its producers, but graph editors leave files that are out of
// order.
#pragma once

#include <set>
#include <string_view>
#include <vector>

#include "onnx/model_proto.h"

namespace frit::onnx {

using Names = std::set<std::string_view>;

/// The names that the node or its bodies need from the graph around the node.
Names names_read(const NodeProto& node);

/// Puts each node after its producers. Nodes that are already in order keep that order. A cycle is
/// a ModelError.
std::vector<const NodeProto*> in_dependency_order(const std::vector<NodeProto>& nodes);

}  // namespace frit::onnx
