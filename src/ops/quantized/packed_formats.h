// The formats of DequantizePacked. However a format arranges its bytes, each of its elements is
// level(code) * scale + offset, where a group of neighbours shares the scale and the offset.
#pragma once

#include <span>
#include <string_view>

#include "ops/quantized/packed_block.h"

namespace frit::ops {

struct PackedFormat {
  /// Reads what belongs to one element or one group, which is counted from the block's start.
  using Reader = loop::Value (*)(const PackedBlock&, const Expr&);

  std::string_view name;
  int64_t block_size;
  int64_t block_bytes;
  int64_t group_size;
  /// The bits of a code, rounded up to a power of 2.
  int64_t code_bits;
  Reader code;
  /// A code's level is its entry in `levels`, if there are any, and otherwise the code less `zero`.
  int64_t zero = 0;
  std::span<const int8_t> levels;
  /// The scale and the offset are float32s. A format need not have an offset.
  Reader scale;
  Reader offset = nullptr;
  /// The narrowest dtype that holds every scale and offset.
  DType scale_dtype = DType::kFloat32;
  std::span<const uint16_t> grid;

  int64_t codes_per_byte() const { return 8 / code_bits; }
};

/// The format that the call's attribute "format" names. Any other name is refused.
const PackedFormat& packed_format(const graph::Call& call);

}  // namespace frit::ops
