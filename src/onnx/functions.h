// The functions that a model defines for itself.
#pragma once

#include "onnx/model_proto.h"

namespace frit::onnx {

/// Puts the function's nodes in the place of each call. The names of the inlined nodes and of their
/// results begin with the call's name: "block/add". A function hides an operator of the same name.
void inline_functions(ModelProto& model);

}  // namespace frit::onnx
