#include "ops/native.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "base/ranges.h"
#include "tensor/strings.h"
#include "tensor/tensor.h"

namespace frit::ops {

std::vector<std::string_view> texts_of(const exec::NativeCall& call, int operand) {
  return map_to_vector(elements_of<StringId>(call.inputs[operand]),
                       [&](StringId id) { return call.strings.text(id); });
}

std::optional<int> axis_of(const exec::NativeCall& call) {
  if (!call.has_attribute("axis")) return std::nullopt;
  return static_cast<int>(call.integer("axis"));
}

std::span<int64_t> resize_to_integers(ResultBuffer& buffer, int64_t count) {
  return {elements_at<int64_t>(buffer.resize(DType::kInt64, std::array{count})),
          static_cast<size_t>(count)};
}

AroundAxis::AroundAxis(const View& tensor, std::optional<int> axis)
    : length(axis ? tensor.shape[*axis] : tensor.size()) {
  if (!axis) return;
  outer = element_count(tensor.shape.first(*axis));
  inner = element_count(tensor.shape.subspan(*axis + 1));
}

void take_entries(const View& tensor, std::optional<int> axis, std::span<const int64_t> positions,
                  ResultBuffer& result) {
  const int64_t count = std::ssize(positions);
  std::byte* to = axis ? result.resize_like(tensor, *axis, count)
                       : result.resize(tensor.dtype, std::array{count});
  const AroundAxis around(tensor, axis);
  const int64_t element_bytes = dtype_size(tensor.dtype);
  for (int64_t before = 0; before < around.outer && count * around.inner > 0; ++before) {
    for (const int64_t position : positions) {
      to = std::copy_n(tensor.data + (around.offset(before, position, 0) * element_bytes),
                       around.inner * element_bytes, to);
    }
  }
}

uint64_t sort_key(const View& tensor, int64_t index) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if (!is_float(tensor.dtype)) {
    const auto bits = static_cast<uint64_t>(tensor.element(index).integer());
    return is_signed(tensor.dtype) ? bits ^ kSign : bits;
  }
  const double value = tensor.dtype == DType::kFloat32 ? elements_at<float>(tensor.data)[index]
                                                       : tensor.element(index).real();
  if (std::isnan(value)) return UINT64_MAX;
  // Adding zero turns -0.0 into 0.0.
  const auto bits = std::bit_cast<uint64_t>(value + 0.0);
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

}  // namespace frit::ops
