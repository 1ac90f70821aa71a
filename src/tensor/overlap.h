// Whether two tensors, or the elements of one tensor, may share memory.
#pragma once

#include <cstdint>

#include "frit/tensor.h"

namespace frit {

/// The bytes that a tensor's elements lie in, counted from the tensor's address.
struct ByteRange {
  explicit ByteRange(const Tensor& tensor);
  bool meets(const void* address, const ByteRange& other, const void* other_address) const;

  int64_t begin = 0;
  int64_t end = 0;
};

/// False if two of the tensor's elements may share memory.
bool has_distinct_elements(const Tensor& tensor);

inline bool may_overlap(const Tensor& a, const Tensor& b) {
  return ByteRange(a).meets(a.data(), ByteRange(b), b.data());
}

}  // namespace frit
