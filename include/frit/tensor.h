// The arrays that go in and out of a model.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "frit/dtype.h"
#include "frit/export.h"

namespace frit {

/// A strided view of memory in the machine's byte order. Copies share that memory.
class FRIT_API Tensor {
 public:
  /// A new row-major tensor with unspecified contents.
  static Tensor empty(DType dtype, std::vector<int64_t> shape);

  /// Views `data`, which need not be aligned. `strides` count elements, and are row-major if left
  /// out. `owner`, if given, is kept for as long as any copy of the view; otherwise the caller
  /// keeps the memory alive.
  Tensor(DType dtype, std::vector<int64_t> shape, void* data, std::vector<int64_t> strides = {},
         std::shared_ptr<void> owner = nullptr);

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  const std::vector<int64_t>& strides() const { return strides_; }
  /// The address of the element whose indices are all zero.
  void* data() const { return data_.get(); }

  /// The number of elements.
  int64_t size() const;
  /// Whether the elements are row-major, with no gaps.
  bool is_contiguous() const;

 private:
  DType dtype_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
  std::shared_ptr<void> data_;
};

}  // namespace frit
