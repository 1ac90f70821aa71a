#include "onnx/packed_tensor.h"

#include "tensor/dtype.h"

namespace frit::onnx {

uint8_t PackedTensor::code_at(int64_t position) const {
  const int bits = dtype_bits(dtype);
  const uint8_t* first = static_cast<const uint8_t*>(bytes.data()) + (position * bits / 8);
  const auto shift = static_cast<int>(position * bits % 8);
  const int both = first[0] | (shift + bits > 8 ? first[1] << 8 : 0);
  return static_cast<uint8_t>((both >> shift) & ((1 << bits) - 1));
}

Tensor PackedTensor::unpacked() const {
  Tensor tensor = Tensor::empty(dtype, shape);
  auto* codes = static_cast<uint8_t*>(tensor.data());
  for (int64_t i = 0, count = tensor.size(); i < count; ++i) codes[i] = code_at(i);
  return tensor;
}

// Whole groups of 8 elements come first, so that no product overflows.
int64_t packed_bytes(DType dtype, int64_t count) {
  return (count / 8 * dtype_bits(dtype)) + (((count % 8 * dtype_bits(dtype)) + 7) / 8);
}

std::string pack_bits(DType dtype, const std::byte* elements, int64_t count) {
  const int bits = dtype_bits(dtype);
  std::string packed(packed_bytes(dtype, count), '\0');
  for (int64_t i = 0; i < count; ++i) {
    int rest = (std::to_integer<int>(elements[i]) & ((1 << bits) - 1)) << (i * bits % 8);
    for (int64_t at = i * bits / 8; rest != 0; ++at, rest >>= 8) {
      packed[at] = static_cast<char>(packed[at] | rest);
    }
  }
  return packed;
}

}  // namespace frit::onnx
