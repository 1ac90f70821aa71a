#include "tensor/subnormals.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "os/float_mode.h"
#include "tensor/tensor.h"

namespace frit {

// The loop has no branch, so that the compiler makes vector code of it.
bool has_subnormals(DType dtype, std::span<const std::byte> elements) {
  if (dtype != DType::kFloat32) return false;
  constexpr int32_t kLeastNormalBits = 1 << 23;
  int32_t found = 0;
  for (size_t at = 0; at < elements.size(); at += sizeof(float)) {
    int32_t bits = 0;
    std::memcpy(&bits, &elements[at], sizeof(float));
    const int32_t magnitude = bits & INT32_MAX;
    found |= magnitude < kLeastNormalBits ? magnitude : 0;
  }
  return found != 0;
}

ConstantPtr without_subnormals(const ConstantPtr& weights) {
  // Every subnormal number is below half the last bit of a weight of this size.
  constexpr float kLeastOrdinary = 0x1p-100F;
  if (weights->dtype() != DType::kFloat32 || !weights->may_have_subnormals()) return weights;
  const FloatMode mode;
  const Tensor copy = dense_copy({weights->dtype(), weights->shape(), weights->data().get()});
  const std::span elements(static_cast<float*>(copy.data()), copy.size());
  const auto is_ordinary = [](float weight) { return std::abs(weight) >= kLeastOrdinary; };
  if (std::ranges::none_of(elements, is_ordinary)) return weights;
  for (float& weight : elements) {
    if (std::abs(weight) < std::numeric_limits<float>::min()) weight = std::copysign(0.0F, weight);
  }
  return std::make_shared<Constant>(copy);
}

}  // namespace frit
