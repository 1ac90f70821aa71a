// What the compiler needs to know of element types, and sets of them.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>

#include "frit/dtype.h"

namespace frit {

inline constexpr auto kDTypes = [] {
  std::array<DType, static_cast<size_t>(DType::kString) + 1> all{};
  for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<DType>(i);
  return all;
}();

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
/// The dtypes that kernels compute with.
inline constexpr DTypeSet kAllTypes = kNumericTypes | kBoolType;

inline constexpr DTypeSet kFloat8Types{DType::kFloat8E4M3FN, DType::kFloat8E4M3FNUZ,
                                       DType::kFloat8E5M2, DType::kFloat8E5M2FNUZ};
inline constexpr DTypeSet kNarrowFloatTypes =
    kFloat8Types |
    DTypeSet{DType::kFloat8E8M0, DType::kFloat6E2M3, DType::kFloat6E3M2, DType::kFloat4E2M1};
inline constexpr DTypeSet kNarrowIntegerTypes{DType::kInt4, DType::kUInt4, DType::kInt2,
                                              DType::kUInt2};
inline constexpr DTypeSet kNarrowTypes = kNarrowFloatTypes | kNarrowIntegerTypes;
inline constexpr DTypeSet kStringType{DType::kString};
/// To a kernel and to a `Scalar`, an element of a *coded* dtype is an unsigned integer that is no
/// number: a narrow number's bits, or a string's id. So operators move such elements as they move
/// any others, and only a few know what the codes mean.
inline constexpr DTypeSet kCodedTypes = kNarrowTypes | kStringType;
/// The dtypes of an operator that only moves elements.
inline constexpr DTypeSet kAnyType = kAllTypes | kCodedTypes;

constexpr bool is_float(DType dtype) { return kFloatTypes.contains(dtype); }
constexpr bool is_signed(DType dtype) { return kSignedTypes.contains(dtype); }
constexpr bool is_coded(DType dtype) { return kCodedTypes.contains(dtype); }
constexpr bool is_16_bit_float(DType dtype) {
  return dtype == DType::kFloat16 || dtype == DType::kBFloat16;
}

/// The type that an element has in a kernel's registers: the 16-bit floats compute in float32, and
/// a code is an unsigned integer.
constexpr DType compute_type(DType dtype) {
  if (is_coded(dtype)) return is_narrow(dtype) ? DType::kUInt8 : DType::kUInt64;
  return is_16_bit_float(dtype) ? DType::kFloat32 : dtype;
}

/// The dtype that holds every value of a numeric dtype, and in which arithmetic on them is done.
constexpr DType arithmetic_type(DType dtype) {
  if (kNarrowFloatTypes.contains(dtype)) return DType::kFloat32;
  return dtype == DType::kInt4 || dtype == DType::kInt2 ? DType::kInt8 : compute_type(dtype);
}

/// The bits of an element that count. A file holds elements of under 8 bits with no gaps.
int dtype_bits(DType dtype);

}  // namespace frit
