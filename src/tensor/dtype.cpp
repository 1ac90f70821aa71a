#include "tensor/dtype.h"

namespace frit {
namespace {

struct Description {
  std::string_view name;
  int64_t size;
};

// In the order of the enumerators.
constexpr std::array<Description, kDTypes.size()> kDescriptions{{
    {"bool", 1},
    {"int8", 1},
    {"int16", 2},
    {"int32", 4},
    {"int64", 8},
    {"uint8", 1},
    {"uint16", 2},
    {"uint32", 4},
    {"uint64", 8},
    {"float16", 2},
    {"bfloat16", 2},
    {"float32", 4},
    {"float64", 8},
}};

}  // namespace

int64_t dtype_size(DType dtype) { return kDescriptions.at(static_cast<size_t>(dtype)).size; }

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
