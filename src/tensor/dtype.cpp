#include "tensor/dtype.h"

namespace frit {
namespace {

struct Description {
  std::string_view name;
  int bits;
};

// In the order of the enumerators.
constexpr std::array<Description, kDTypes.size()> kDescriptions{{
    {"bool", 8},
    {"int8", 8},
    {"int16", 16},
    {"int32", 32},
    {"int64", 64},
    {"uint8", 8},
    {"uint16", 16},
    {"uint32", 32},
    {"uint64", 64},
    {"float16", 16},
    {"bfloat16", 16},
    {"float32", 32},
    {"float64", 64},
    {"float8_e4m3fn", 8},
    {"float8_e4m3fnuz", 8},
    {"float8_e5m2", 8},
    {"float8_e5m2fnuz", 8},
    {"float8_e8m0fnu", 8},
    {"float6_e2m3fn", 6},
    {"float6_e3m2fn", 6},
    {"float4_e2m1fn", 4},
    {"int4", 4},
    {"uint4", 4},
    {"int2", 2},
    {"uint2", 2},
    {"string", 64},
}};

}  // namespace

int dtype_bits(DType dtype) { return kDescriptions.at(static_cast<size_t>(dtype)).bits; }

int64_t dtype_size(DType dtype) { return (dtype_bits(dtype) + 7) / 8; }

std::string_view dtype_name(DType dtype) {
  return kDescriptions.at(static_cast<size_t>(dtype)).name;
}

std::optional<DType> dtype_from_name(std::string_view name) {
  for (const DType dtype : kDTypes) {
    if (dtype_name(dtype) == name) return dtype;
  }
  return std::nullopt;
}

std::string DTypeSet::to_string() const {
  std::string text;
  for (const DType dtype : kDTypes) {
    if (!contains(dtype)) continue;
    if (!text.empty()) text += ", ";
    text += dtype_name(dtype);
  }
  return text;
}

}  // namespace frit
