#include "tensor/view.h"

#include "tensor/tensor.h"

namespace frit {

int64_t View::size() const { return element_count(shape); }

int64_t View::bytes() const { return byte_count(dtype, shape); }

View view_of(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(), static_cast<std::byte*>(tensor.data())};
}

}  // namespace frit
