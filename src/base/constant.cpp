#include "base/constant.h"

#include <utility>

#include "base/tensor.h"

namespace frit {

Constant::Constant(const Tensor& tensor)
    : dtype_(tensor.dtype()),
      shape_(tensor.shape()),
      digest_(frit::digest(tensor.data(), byte_count(dtype_, shape_))),
      form_{.memory = {std::make_shared<Tensor>(tensor), static_cast<std::byte*>(tensor.data())}} {}

ConstantPtr Constant::of(DType dtype, std::vector<int64_t> shape,
                         std::span<const Scalar> elements) {
  const Tensor tensor = Tensor::empty(dtype, std::move(shape));
  for (int64_t i = 0; i < tensor.size(); ++i) elements[i].cast(dtype).store(tensor.data(), i);
  return std::make_shared<Constant>(tensor);
}

int64_t Constant::size() const { return element_count(shape_); }

Memory Constant::data() const {
  const std::scoped_lock lock(mutex_);
  if (!form_.packing && !form_.read) return form_.memory;
  const int64_t bytes = byte_count(dtype_, shape_);
  Memory own = allocate(bytes);
  if (form_.packing) {
    form_.packing->unpack(form_.memory.get(), own.get(), dtype_size(dtype_));
  } else {
    form_.read(own.get());
    form_ = {.memory = own};
  }
  return own;
}

Scalar Constant::element(int64_t index) const { return Scalar::load(dtype_, data().get(), index); }

void Constant::pack(const Packing& packing, std::byte* packed, const ParallelFor& parallel_for,
                    std::span<std::byte> scratch) const {
  const Form present = form();
  Memory row_major = present.packing ? data() : present.memory;
  if (present.read) {
    const int64_t bytes = byte_count(dtype_, shape_);
    row_major = bytes <= std::ssize(scratch) ? Memory(Memory(), scratch.data()) : allocate(bytes);
    present.read(row_major.get());
  }
  packing.pack(row_major.get(), packed, dtype_size(dtype_), parallel_for);
}

Constant::Form Constant::form() const {
  const std::scoped_lock lock(mutex_);
  return form_;
}

void Constant::keep_only(Form form) const {
  const std::scoped_lock lock(mutex_);
  form_ = std::move(form);
}

}  // namespace frit
