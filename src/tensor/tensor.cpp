#include "tensor/tensor.h"

#include <cstring>
#include <utility>

#include "base/checked.h"
#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "os/cancellation.h"
#include "os/memory.h"
#include "tensor/strings.h"

namespace frit {
namespace {

std::vector<int64_t> row_major_strides(std::span<const int64_t> shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (int axis = count_of(shape) - 1; axis > 0; --axis) {
    strides[axis - 1] = checked_multiply(strides[axis], shape[axis]);
  }
  return strides;
}

// Copies everything from `axis` inwards. The offsets count elements.
void copy_from_axis(const Tensor& from, const Tensor& to, int axis, int64_t from_offset,
                    int64_t to_offset, Poller* poller) {
  const int64_t size = dtype_size(from.dtype());
  const int remaining = count_of(from.shape()) - axis;
  if (remaining == 0 || (remaining == 1 && from.strides()[axis] == 1 && to.strides()[axis] == 1)) {
    if (poller != nullptr) poller->count_step();
    std::memcpy(static_cast<std::byte*>(to.data()) + (to_offset * size),
                static_cast<const std::byte*>(from.data()) + (from_offset * size),
                remaining == 0 ? size : size * from.shape()[axis]);
    return;
  }
  for (int64_t i = 0; i < from.shape()[axis]; ++i) {
    copy_from_axis(from, to, axis + 1, from_offset + (i * from.strides()[axis]),
                   to_offset + (i * to.strides()[axis]), poller);
  }
}

}  // namespace

Tensor Tensor::empty(DType dtype, std::vector<int64_t> shape) {
  const Memory memory = allocate(byte_count(dtype, shape));
  return {dtype, std::move(shape), memory.get(), {}, memory};
}

Tensor::Tensor(DType dtype, std::vector<int64_t> shape, void* data, std::vector<int64_t> strides,
               std::shared_ptr<void> owner, Device device)
    : dtype_(dtype),
      shape_(std::move(shape)),
      strides_(strides.empty() ? row_major_strides(shape_) : std::move(strides)),
      data_(std::move(owner), data),
      device_(device) {
  if (strides_.size() != shape_.size()) {
    fail<InputError>("a tensor of shape {} cannot have strides {}", list_text(shape_),
                     list_text(strides_));
  }
  if (size() > 0 && data == nullptr) fail<InputError>("a tensor with elements has null data");
}

int64_t Tensor::size() const { return element_count(shape_); }

bool Tensor::is_contiguous() const {
  if (size() == 0) return true;
  int64_t expected = 1;
  for (int axis = count_of(shape_) - 1; axis >= 0; --axis) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return false;
    expected *= shape_[axis];
  }
  return true;
}

Tensor Tensor::as_read_only() const {
  Tensor view = *this;
  view.is_read_only_ = true;
  return view;
}

int64_t element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) fail<InputError>("a tensor cannot have shape {}", list_text(shape));
    count = checked_multiply(count, size);
  }
  return count;
}

int64_t byte_count(DType dtype, std::span<const int64_t> shape) {
  return checked_multiply(element_count(shape), dtype_size(dtype));
}

bool is_aligned(const Tensor& tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data()) % dtype_size(tensor.dtype()) == 0;
}

bool is_dense(const Tensor& tensor) { return tensor.is_contiguous() && is_aligned(tensor); }

void copy_elements(const Tensor& from, const Tensor& to, Poller* poller) {
  for (const Device device : {from.device(), to.device()}) {
    if (device.is_host()) continue;
    fail<InputError>("a tensor is on {}, but is needed in the CPU's memory", device.name());
  }
  if (from.size() > 0) copy_from_axis(from, to, 0, 0, 0, poller);
}

Tensor dense_copy(const Tensor& tensor, Poller* poller) {
  Tensor copy = Tensor::empty(tensor.dtype(), tensor.shape());
  copy_elements(tensor, copy, poller);
  return StringTable::attach(std::move(copy), StringTable::of(tensor));
}

}  // namespace frit
