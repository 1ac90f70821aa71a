// From an ONNX file to a source graph.
#pragma once

#include <string_view>

#include "graph/registry.h"
#include "onnx/tensor_proto.h"

namespace frit::onnx {

/// The graph refers to nothing in `bytes`. Types and shapes of inner values are ignored: files
/// often have them wrong.
graph::Graph import_model(std::string_view bytes, const DataFolder& folder,
                          const graph::Registry& registry);

}  // namespace frit::onnx
