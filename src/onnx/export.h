// From a draft to an ONNX file.
#pragma once

#include <string>

#include "graph/draft.h"
#include "graph/registry.h"

namespace frit::onnx {

/// A serialised ModelProto, in ONNX's own operators wherever they can express the draft. The
/// draft's values must have their inferred types. A model that no reader could open, for its size
/// or its depth, is a ResourceError.
std::string export_model(graph::Draft draft, const graph::Registry& registry);

}  // namespace frit::onnx
