// What the compiler needs to know of element types, and sets of them.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "frit/dtype.h"

namespace frit {

inline constexpr std::array kDTypes = {
    DType::kBool,     DType::kInt8,    DType::kInt16,   DType::kInt32,  DType::kInt64,
    DType::kUInt8,    DType::kUInt16,  DType::kUInt32,  DType::kUInt64, DType::kFloat16,
    DType::kBFloat16, DType::kFloat32, DType::kFloat64,
};

class DTypeSet {
 public:
  constexpr DTypeSet() = default;
  constexpr DTypeSet(std::initializer_list<DType> dtypes) {
    for (const DType dtype : dtypes) bits_ |= bit(dtype);
  }

  constexpr bool contains(DType dtype) const { return (bits_ & bit(dtype)) != 0; }
  friend constexpr DTypeSet operator|(DTypeSet a, DTypeSet b) {
    a.bits_ |= b.bits_;
    return a;
  }
  /// The dtypes' names, such as "int32, int64".
  std::string to_string() const;

 private:
  static constexpr uint32_t bit(DType dtype) { return 1U << static_cast<unsigned>(dtype); }

  uint32_t bits_ = 0;
};

inline constexpr DTypeSet kBoolType{DType::kBool};
inline constexpr DTypeSet kSignedTypes{DType::kInt8, DType::kInt16, DType::kInt32, DType::kInt64};
inline constexpr DTypeSet kUnsignedTypes{DType::kUInt8, DType::kUInt16, DType::kUInt32,
                                         DType::kUInt64};
inline constexpr DTypeSet kFloatTypes{DType::kFloat16, DType::kBFloat16, DType::kFloat32,
                                      DType::kFloat64};
inline constexpr DTypeSet kIndexTypes{DType::kInt32, DType::kInt64};
inline constexpr DTypeSet kIntegerTypes = kSignedTypes | kUnsignedTypes;
inline constexpr DTypeSet kNumericTypes = kIntegerTypes | kFloatTypes;
inline constexpr DTypeSet kAllTypes = kNumericTypes | kBoolType;

constexpr bool is_float(DType dtype) { return kFloatTypes.contains(dtype); }
constexpr bool is_signed(DType dtype) { return kSignedTypes.contains(dtype); }

/// The type in which arithmetic on `dtype` is done: the 16-bit floats compute in float32.
constexpr DType compute_type(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16 ? DType::kFloat32 : dtype;
}

}  // namespace frit
