#include "values.h"

#include <algorithm>

namespace frit::provider {

bool can_pass(const Ort::ConstValueInfo& value) {
  const Ort::ConstTypeInfo type = value.TypeInfo();
  return type != nullptr && type.GetONNXType() == ONNX_TYPE_TENSOR &&
         type.GetTensorTypeAndShapeInfo().GetElementType() < ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4;
}

std::vector<std::string> strings_of(Ort::ConstValue value) {
  std::vector<std::string> texts(value.GetTensorTypeAndShapeInfo().GetElementCount());
  for (size_t i = 0; i < texts.size(); ++i) texts[i] = value.GetStringTensorElement(i);
  return texts;
}

Tensor tensor_of(Ort::ConstValue value, DType dtype) {
  std::vector<int64_t> shape = value.GetTensorTypeAndShapeInfo().GetShape();
  if (dtype != DType::kString) {
    return {dtype, std::move(shape), const_cast<void*>(value.GetTensorRawData())};
  }
  const std::vector<std::string> texts = strings_of(value);
  return Tensor::of_strings(std::move(shape),
                            std::vector<std::string_view>(texts.begin(), texts.end()));
}

void fill(Ort::UnownedValue value, const Tensor& tensor) {
  if (tensor.dtype() != DType::kString) {
    return copy_tensor(tensor, {tensor.dtype(), tensor.shape(), value.GetTensorMutableRawData()});
  }
  size_t position = 0;
  for (const std::string_view text : tensor.strings()) {
    std::ranges::copy(text, value.GetResizedStringTensorElementBuffer(position++, text.size()));
  }
}

}  // namespace frit::provider
