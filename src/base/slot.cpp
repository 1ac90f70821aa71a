#include "base/slot.h"

#include <algorithm>

#include "base/errors.h"
#include "base/tensor.h"

namespace frit {

int64_t View::size() const { return element_count(shape); }

int64_t View::bytes() const { return byte_count(dtype, shape); }

View view_of(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(), static_cast<std::byte*>(tensor.data())};
}

std::byte* Slot::resize(DType dtype, std::span<const int64_t> shape) {
  if (data_ != nullptr && dtype == dtype_ && std::ranges::equal(shape, shape_)) return data_;
  expect(data_ == nullptr || block_.memory(), "a result has the type that was inferred for it");
  const bool takes_offer = offered_.data != nullptr && dtype == offered_.dtype &&
                           std::ranges::equal(shape, offered_.shape);
  data_ = takes_offer ? offered_.data : block_.reserve(byte_count(dtype, shape));
  dtype_ = dtype;
  shape_.assign(shape.begin(), shape.end());
  return data_;
}

std::byte* Slot::resize_like(const View& tensor, int axis, int64_t size) {
  next_shape_.assign(tensor.shape.begin(), tensor.shape.end());
  next_shape_[axis] = size;
  return resize(tensor.dtype, next_shape_);
}

std::byte* Slot::resize_to_stack(const View& entry, int axis, int64_t size) {
  next_shape_.assign(entry.shape.begin(), entry.shape.end());
  next_shape_.insert(next_shape_.begin() + axis, size);
  return resize(entry.dtype, next_shape_);
}

void Slot::assign(const View& tensor) {
  std::copy_n(tensor.data, tensor.bytes(), resize(tensor.dtype, tensor.shape));
}

void Slot::fix(const View& place) {
  dtype_ = place.dtype;
  shape_.assign(place.shape.begin(), place.shape.end());
  data_ = place.data;
}

std::vector<Slot> make_slots(size_t count, Supply supply) {
  std::vector<Slot> slots;
  slots.reserve(count);
  while (slots.size() < count) slots.emplace_back(supply);
  return slots;
}

}  // namespace frit
