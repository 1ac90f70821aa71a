#include "preview.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstring>

#include "frit/plan.h"

namespace frit::cli {
namespace {

// As many floats as fit on a line.
constexpr int64_t kPreviewLength = 8;

template <typename Stored>
Stored read(const Tensor& tensor, int64_t index) {
  Stored value;
  std::memcpy(&value, static_cast<const std::byte*>(tensor.data()) + (index * sizeof(value)),
              sizeof(value));
  return value;
}

float widen_float16(uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const auto fraction = static_cast<float>(bits & 1023);
  float magnitude = std::ldexp(fraction + 1024, exponent - 25);
  if (exponent == 0) magnitude = std::ldexp(fraction, -24);
  if (exponent == 31) magnitude = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace

Elements::Elements(const Tensor& tensor) : tensor_(tensor) {
  if (tensor.dtype() == DType::kString) {
    strings_ = tensor_.strings();
  } else if (is_narrow(tensor.dtype())) {
    tensor_ = evaluate("Cast", {tensor}, {{"to", DType::kFloat32}})[0];
  }
}

std::string element_text(const Element& element) {
  if (const auto* text = std::get_if<std::string>(&element)) return "'" + printable(*text) + "'";
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, element);
}

Element Elements::operator[](int64_t i) const {
  const Tensor& tensor = tensor_;
  switch (tensor.dtype()) {
    case DType::kBool: return read<uint8_t>(tensor, i) != 0;
    case DType::kInt8: return int64_t{read<int8_t>(tensor, i)};
    case DType::kInt16: return int64_t{read<int16_t>(tensor, i)};
    case DType::kInt32: return int64_t{read<int32_t>(tensor, i)};
    case DType::kInt64: return read<int64_t>(tensor, i);
    case DType::kUInt8: return uint64_t{read<uint8_t>(tensor, i)};
    case DType::kUInt16: return uint64_t{read<uint16_t>(tensor, i)};
    case DType::kUInt32: return uint64_t{read<uint32_t>(tensor, i)};
    case DType::kUInt64: return read<uint64_t>(tensor, i);
    case DType::kFloat16: return widen_float16(read<uint16_t>(tensor, i));
    case DType::kBFloat16: return std::bit_cast<float>(uint32_t{read<uint16_t>(tensor, i)} << 16);
    case DType::kFloat32: return read<float>(tensor, i);
    case DType::kFloat64: return read<double>(tensor, i);
    default: return std::string(strings_[i]);
  }
}

std::vector<Element> preview(const Tensor& tensor) {
  std::vector<Element> elements(std::min(tensor.size(), kPreviewLength));
  const Elements all(tensor);
  for (int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = all[i];
  return elements;
}

}  // namespace frit::cli
