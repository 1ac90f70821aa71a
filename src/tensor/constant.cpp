#include "tensor/constant.h"

#include <algorithm>
#include <utility>

#include "tensor/strings.h"
#include "tensor/subnormals.h"
#include "tensor/tensor.h"

namespace frit {
namespace {

Constant::Survey survey_of(const Tensor& tensor) {
  const std::span bytes(static_cast<const std::byte*>(tensor.data()),
                        byte_count(tensor.dtype(), tensor.shape()));
  return {digest(bytes.data(), bytes.size()), has_subnormals(tensor.dtype(), bytes)};
}

}  // namespace

Constant::Constant(const Tensor& tensor)
    : dtype_(tensor.dtype()),
      shape_(tensor.shape()),
      survey_(survey_of(tensor)),
      strings_(StringTable::of(tensor)),
      storage_{
          .memory = {std::make_shared<Tensor>(tensor), static_cast<std::byte*>(tensor.data())}} {}

ConstantPtr Constant::of(DType dtype, std::vector<int64_t> shape,
                         std::span<const Scalar> elements) {
  const Tensor tensor = Tensor::empty(dtype, std::move(shape));
  for (int64_t i = 0; i < tensor.size(); ++i) elements[i].cast(dtype).store(tensor.data(), i);
  return std::make_shared<Constant>(tensor);
}

ConstantPtr Constant::of_bytes(DType dtype, std::span<const std::byte> bytes) {
  const Tensor tensor = Tensor::empty(dtype, {std::ssize(bytes) / dtype_size(dtype)});
  std::ranges::copy(bytes, static_cast<std::byte*>(tensor.data()));
  return std::make_shared<Constant>(tensor);
}

Tensor Constant::to_tensor() const {
  const Memory memory = data();
  return StringTable::attach(dense_copy({dtype_, shape_, memory.get()}), strings_);
}

int64_t Constant::size() const { return element_count(shape_); }

Memory Constant::data() const {
  const std::scoped_lock lock(mutex_);
  if (!storage_.packing && !storage_.read) return storage_.memory;
  const int64_t bytes = byte_count(dtype_, shape_);
  Memory own = allocate(bytes);
  if (storage_.packing) {
    storage_.packing->unpack(storage_.memory.get(), own.get(), dtype_size(dtype_));
  } else {
    storage_.read(own.get());
    storage_ = {.memory = own};
  }
  return own;
}

Scalar Constant::element(int64_t index) const { return Scalar::load(dtype_, data().get(), index); }

void Constant::pack(const Packing& packing, std::byte* packed, const ParallelFor& parallel_for,
                    std::span<std::byte> scratch) const {
  const Storage present = storage();
  Memory row_major = present.packing ? data() : present.memory;
  if (present.read) {
    const int64_t bytes = byte_count(dtype_, shape_);
    row_major = bytes <= std::ssize(scratch) ? Memory(Memory(), scratch.data()) : allocate(bytes);
    present.read(row_major.get());
  }
  packing.pack(row_major.get(), packed, dtype_size(dtype_), parallel_for);
}

Constant::Storage Constant::storage() const {
  const std::scoped_lock lock(mutex_);
  return storage_;
}

void Constant::keep_only(Storage storage) const {
  const std::scoped_lock lock(mutex_);
  storage_ = std::move(storage);
}

}  // namespace frit
