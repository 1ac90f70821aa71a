#include "tensor/result_buffer.h"

#include <algorithm>

#include "base/fail.h"
#include "tensor/tensor.h"

namespace frit {

std::byte* ResultBuffer::resize(DType dtype, std::span<const int64_t> shape) {
  if (data_ != nullptr && dtype == dtype_ && std::ranges::equal(shape, shape_)) return data_;
  expect(!is_fixed(), "a result has the type that was inferred for it");
  const bool takes_offer = offered_.data != nullptr && dtype == offered_.dtype &&
                           std::ranges::equal(shape, offered_.shape);
  data_ = takes_offer ? offered_.data : block_.reserve(byte_count(dtype, shape));
  dtype_ = dtype;
  shape_.assign(shape.begin(), shape.end());
  return data_;
}

std::byte* ResultBuffer::resize_like(const View& tensor, int axis, int64_t size) {
  next_shape_.assign(tensor.shape.begin(), tensor.shape.end());
  next_shape_[axis] = size;
  return resize(tensor.dtype, next_shape_);
}

std::byte* ResultBuffer::resize_to_stack(const View& entry, int axis, int64_t size) {
  next_shape_.assign(entry.shape.begin(), entry.shape.end());
  next_shape_.insert(next_shape_.begin() + axis, size);
  return resize(entry.dtype, next_shape_);
}

void ResultBuffer::assign(const View& tensor, ResultBuffer* donor) {
  start_with(tensor, tensor.shape, donor);
}

std::byte* ResultBuffer::append_to(const View& tensor, int64_t size, ResultBuffer* donor) {
  next_shape_.assign(tensor.shape.begin(), tensor.shape.end());
  next_shape_[0] = size;
  return start_with(tensor, next_shape_, donor) + tensor.bytes();
}

// Resizes to `shape`, with the elements of `tensor` first.
std::byte* ResultBuffer::start_with(const View& tensor, std::span<const int64_t> shape,
                                    ResultBuffer* donor) {
  if (donor == nullptr || is_fixed() || offered_.data != nullptr) {
    block_.space().copy(tensor.data, resize(tensor.dtype, shape), tensor.bytes());
    return data_;
  }
  expect(tensor.data == donor->block_.memory().get(), "a donor's memory begins with the tensor");
  block_.swap(donor->block_);
  donor->data_ = data_ = nullptr;
  data_ = block_.reserve(byte_count(tensor.dtype, shape), tensor.bytes());
  dtype_ = tensor.dtype;
  shape_.assign(shape.begin(), shape.end());
  return data_;
}

std::byte* ResultBuffer::decline_offer() {
  offered_ = {};
  return data_ = block_.reserve(view().bytes());
}

void ResultBuffer::release(int64_t least_bytes) {
  block_.release(least_bytes);
  data_ = nullptr;
}

void ResultBuffer::shrink_to_fit() {
  if (data_ == nullptr || data_ != block_.memory().get()) return;
  block_.shrink(view().bytes());
  data_ = block_.memory().get();
}

void ResultBuffer::fix(const View& place) {
  dtype_ = place.dtype;
  shape_.assign(place.shape.begin(), place.shape.end());
  data_ = place.data;
}

std::vector<ResultBuffer> make_result_buffers(size_t count, Allocator allocator) {
  std::vector<ResultBuffer> buffers;
  buffers.reserve(count);
  while (buffers.size() < count) buffers.emplace_back(allocator);
  return buffers;
}

}  // namespace frit
