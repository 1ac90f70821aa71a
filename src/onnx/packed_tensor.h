// Elements of under 8 bits as a file holds them: one stream of bits, with the first element lowest.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frit/tensor.h"

namespace frit::onnx {

struct PackedTensor {
  DType dtype = DType::kUInt4;
  std::vector<int64_t> shape;
  Tensor bytes;

  uint8_t code_at(int64_t position) const;
  /// The tensor with a byte for each element.
  Tensor unpacked() const;
};

int64_t packed_bytes(DType dtype, int64_t count);
/// Packs `count` elements that take a byte each.
std::string pack_bits(DType dtype, const std::byte* elements, int64_t count);

}  // namespace frit::onnx
