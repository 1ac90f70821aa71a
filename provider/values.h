// Tensors on their way between ONNX Runtime and Frit.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <string>
#include <vector>

#include "frit/tensor.h"

namespace frit::provider {

/// Whether the value can be an input or an output of a part. A provider can make only tensors, and
/// ONNX Runtime packs the elements of under a byte, which Frit does not.
bool can_pass(const Ort::ConstValueInfo& value);

std::vector<std::string> strings_of(Ort::ConstValue value);

/// A view of the value's elements. Strings are copied.
Tensor tensor_of(Ort::ConstValue value, DType dtype);

/// Copies a tensor into a value of the same type.
void fill(Ort::UnownedValue value, const Tensor& tensor);

}  // namespace frit::provider
