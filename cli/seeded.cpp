#include "seeded.h"

#include <bit>
#include <cstddef>
#include <cstring>
#include <random>

#include "frit/plan.h"

namespace frit::cli {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are stored as low bytes");

// Encodes `value`, which must be zero or a value that float16 holds exactly as a normal number.
uint64_t float16_bits(float value) {
  if (value == 0) return 0;
  const auto bits = std::bit_cast<uint32_t>(value);
  constexpr uint32_t kBiasDifference = 127 - 15;
  return ((bits >> 16) & 0x8000) | (((bits & 0x7fffffff) >> 13) - (kBiasDifference << 10));
}

uint64_t element_bits(DType dtype, uint64_t random) {
  // Multiples of 1/128 are exact in every float type, so nothing here has to round.
  const float real = (static_cast<float>(random % 256) - 128) / 128;
  switch (dtype) {
    case DType::kFloat16: return float16_bits(real);
    case DType::kBFloat16: return std::bit_cast<uint32_t>(real) >> 16;
    case DType::kFloat32: return std::bit_cast<uint32_t>(real);
    case DType::kFloat64: return std::bit_cast<uint64_t>(static_cast<double>(real));
    default: return random % 2;
  }
}

}  // namespace

Tensor seeded_tensor(DType dtype, std::vector<int64_t> shape, uint64_t seed) {
  // The narrow dtypes and strings get the zeros and ones that integers get.
  if (is_narrow(dtype) || dtype == DType::kString) {
    return evaluate("Cast", {seeded_tensor(DType::kUInt8, std::move(shape), seed)},
                    {{"to", dtype}})[0];
  }
  Tensor tensor = Tensor::empty(dtype, std::move(shape));
  std::mt19937_64 random(seed);
  const int64_t width = dtype_size(dtype);
  auto* element = static_cast<std::byte*>(tensor.data());
  for (int64_t left = tensor.size(); left > 0; --left, element += width) {
    const uint64_t bits = element_bits(dtype, random());
    std::memcpy(element, &bits, width);
  }
  return tensor;
}

}  // namespace frit::cli
