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
};

/// The bytes that one element takes in memory. A bool takes one byte.
FRIT_API int64_t dtype_size(DType dtype);

/// NumPy's name for the type, such as "float32".
FRIT_API std::string_view dtype_name(DType dtype);

/// The inverse of `dtype_name`; empty for any other name.
FRIT_API std::optional<DType> dtype_from_name(std::string_view name);

}  // namespace frit
