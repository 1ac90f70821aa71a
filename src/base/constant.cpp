#include "base/constant.h"

#include <utility>

#include "base/tensor.h"

namespace frit {

Constant::Constant(const Tensor& tensor)
    : dtype_(tensor.dtype()),
      shape_(tensor.shape()),
      digest_(frit::digest(tensor.data(), byte_count(dtype_, shape_))),
      memory_(std::make_shared<Tensor>(tensor), static_cast<std::byte*>(tensor.data())) {}

ConstantPtr Constant::of(DType dtype, std::vector<int64_t> shape,
                         std::span<const Scalar> elements) {
  const Tensor tensor = Tensor::empty(dtype, std::move(shape));
  for (int64_t i = 0; i < tensor.size(); ++i) elements[i].cast(dtype).store(tensor.data(), i);
  return std::make_shared<Constant>(tensor);
}

int64_t Constant::size() const { return element_count(shape_); }

Memory Constant::data() const {
  const std::scoped_lock lock(mutex_);
  if (!packing_) return memory_;
  Memory original = allocate(byte_count(dtype_, shape_));
  packing_->unpack(memory_.get(), original.get(), dtype_size(dtype_));
  return original;
}

Scalar Constant::element(int64_t index) const { return Scalar::load(dtype_, data().get(), index); }

void Constant::keep_only(Memory packed, const Packing& packing) const {
  const std::scoped_lock lock(mutex_);
  memory_ = std::move(packed);
  packing_ = packing;
}

}  // namespace frit
