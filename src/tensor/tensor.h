// Operations on strided tensors that are not part of the public interface.
#pragma once

#include <cstdint>
#include <span>

#include "frit/tensor.h"

namespace frit {

/// The product of the sizes, with overflow checked.
int64_t element_count(std::span<const int64_t> shape);

int64_t byte_count(DType dtype, std::span<const int64_t> shape);

/// Whether the address is a multiple of the size of an element.
bool is_aligned(const Tensor& tensor);

/// Whether a kernel can read the tensor where it is: row-major, with aligned elements.
bool is_dense(const Tensor& tensor);

class Poller;
/// The two tensors have the same dtype and shape, and share no memory. A tensor that is not on the
/// host is an InputError.
void copy_elements(const Tensor& from, const Tensor& to, Poller* poller = nullptr);
Tensor dense_copy(const Tensor& tensor, Poller* poller = nullptr);

}  // namespace frit
