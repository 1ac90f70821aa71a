// Reads ONNX's TensorProto, with its data inside it or in another file.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "frit/tensor.h"

namespace frit::onnx {

/// Where a model's external data lies. A model given as bytes has no such place.
using DataFolder = std::optional<std::filesystem::path>;

struct NamedTensor {
  std::string name;
  Tensor tensor;  // dense, with memory of its own
};

NamedTensor read_tensor(std::string_view message, const DataFolder& folder);

/// The dtype for one of ONNX's element type codes. `user` names whatever has it, for the error.
DType dtype_from_code(int64_t code, std::string_view user);
int64_t dtype_code(DType dtype);

}  // namespace frit::onnx
