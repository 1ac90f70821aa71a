// The element types of tensors.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "frit/export.h"

namespace frit {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
  // The narrow dtypes. Each element takes a byte, and lies in that byte's lowest bits.
  kFloat8E4M3FN,
  kFloat8E4M3FNUZ,
  kFloat8E5M2,
  kFloat8E5M2FNUZ,
  kFloat8E8M0,
  kFloat6E2M3,
  kFloat6E3M2,
  kFloat4E2M1,
  kInt4,
  kUInt4,
  kInt2,
  kUInt2,
  /// UTF-8 text. The elements in memory are opaque: see `Tensor::of_strings`.
  kString,
};

constexpr bool is_narrow(DType dtype) {
  return dtype >= DType::kFloat8E4M3FN && dtype <= DType::kUInt2;
}

/// The bytes that one element takes in memory. A bool takes one byte.
FRIT_API int64_t dtype_size(DType dtype);

/// The name that NumPy or ml_dtypes has for the type, such as "float32"; or "string".
FRIT_API std::string_view dtype_name(DType dtype);

/// The inverse of `dtype_name`; empty for any other name.
FRIT_API std::optional<DType> dtype_from_name(std::string_view name);

}  // namespace frit
