// Reads ONNX's TensorProto, with its data inside it or in another file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "frit/tensor.h"
#include "onnx/model_files.h"
#include "onnx/packed_tensor.h"
#include "tensor/constant.h"

namespace frit::onnx {

/// The files of a model.
struct ModelLocation {
  ModelFiles& files;
  /// Whether weights are borrowed from the files, and not copied.
  bool lends_weights = false;
};

/// Where a model's external data lies. A model given as bytes may have no such place.
using DataFolder = std::optional<ModelLocation>;

struct NamedTensor {
  std::string name;
  Tensor tensor;  // dense, with memory of its own
};

NamedTensor read_tensor(std::string_view message, const DataFolder& folder);

/// Reads a tensor of 2 or 4 bits, and leaves it packed.
PackedTensor read_packed(std::string_view message, const DataFolder& folder);
/// The shape that a TensorProto declares. The data is not read.
std::vector<int64_t> tensor_shape(std::string_view message);

/// Reads a SparseTensorProto into a dense tensor.
NamedTensor read_sparse_tensor(std::string_view message, const DataFolder& folder);

/// Reads a TensorProto as `read_tensor` does, but borrows a weight if the folder has
/// `lends_weights` set.
ConstantPtr read_constant(std::string_view message, const DataFolder& folder);

/// About how many bytes `read_tensor` would allocate, judging by the data that is really there.
int64_t stored_bytes(std::string_view message, const DataFolder& folder);
/// How many bytes `read_sparse_tensor` would allocate.
int64_t dense_bytes(std::string_view message);

/// The bytes of a tensor that a file declares. A size that is negative or overflows is a
/// ModelError.
int64_t declared_bytes(std::string_view name, DType dtype, const std::vector<int64_t>& shape);

/// The name and the element type's code of a TensorProto or a SparseTensorProto. The data is not
/// read.
std::string_view tensor_name(std::string_view message, bool is_sparse);
int64_t element_code(std::string_view message, bool is_sparse);

/// The dtype for one of ONNX's element type codes. `user` names whatever has the element type, for
/// the error.
DType dtype_from_code(int64_t code, std::string_view user);
std::optional<DType> find_dtype(int64_t code);
int64_t dtype_code(DType dtype);
/// The name of an element type that ONNX has and Frit has not. Empty for any other code.
std::string_view lacking_dtype(int64_t code);
/// The code for a name in TensorProto.DataType, such as "DOUBLE".
std::optional<int64_t> code_from_enumerator(std::string_view name);

}  // namespace frit::onnx
