// Reads ONNX's SparseTensorProto, which gives the elements that are not zero and their places.
#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "onnx/fields.h"
#include "onnx/tensor_proto.h"
#include "onnx/wire.h"
#include "tensor/scalar.h"
#include "tensor/strings.h"
#include "tensor/tensor.h"

namespace frit::onnx {
namespace {

Tensor zeros(const std::string& name, DType dtype, const std::vector<int64_t>& shape) {
  const int64_t bytes = declared_bytes(name, dtype, shape);
  Tensor tensor = Tensor::empty(dtype, shape);
  std::fill_n(static_cast<std::byte*>(tensor.data()), bytes, std::byte{0});
  return tensor;
}

}  // namespace

int64_t dense_bytes(std::string_view message) {
  const int64_t code = element_code(message, true);
  if (!lacking_dtype(code).empty()) return 0;
  const std::string_view name = tensor_name(message, true);
  return declared_bytes(name, dtype_from_code(code, "tensor " + in_quotes(name)),
                        find_list(message, fields::sparse::kDims, Field::Encoding::kVarint));
}

NamedTensor read_sparse_tensor(std::string_view message, const DataFolder& folder) {
  const auto [name, values] = read_tensor(find_text(message, fields::sparse::kValues), folder);
  const std::vector<int64_t> shape =
      find_list(message, fields::sparse::kDims, Field::Encoding::kVarint);
  const Tensor dense = zeros(name, values.dtype(), shape);
  const int64_t count = values.size();
  if (count == 0) return {name, dense};

  // A place is either an offset or an index on each axis.
  const Tensor places = read_tensor(find_text(message, fields::sparse::kIndices), folder).tensor;
  const bool is_flat = places.shape() == std::vector{count};
  if (!is_signed(places.dtype()) ||
      (!is_flat && places.shape() != std::vector<int64_t>{count, count_of(shape)})) {
    fail<ModelError>("the sparse tensor '{}' needs a signed integer index for each value", name);
  }
  const std::vector<int64_t> extents = is_flat ? std::vector{dense.size()} : shape;
  const int64_t size = dtype_size(values.dtype());
  for (int64_t i = 0, next = 0; i < count; ++i) {
    int64_t offset = 0;
    for (const int64_t extent : extents) {
      const int64_t index = Scalar::load(places.dtype(), places.data(), next++).integer();
      if (index < 0 || index >= extent) {
        fail<ModelError>("the sparse tensor '{}' has the index {}, which is outside its shape {}",
                         name, index, list_text(shape));
      }
      offset = (offset * extent) + index;
    }
    std::copy_n(static_cast<const std::byte*>(values.data()) + (i * size), size,
                static_cast<std::byte*>(dense.data()) + (offset * size));
  }
  return {name, StringTable::attach(dense, StringTable::of(values))};
}

}  // namespace frit::onnx
