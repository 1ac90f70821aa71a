// The arrays that go in and out of a model.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "frit/device.h"
#include "frit/dtype.h"
#include "frit/export.h"

namespace frit {

class StringTable;

/// A strided view of memory in the machine's byte order. Copies share that memory.
class FRIT_API Tensor {
 public:
  /// A new row-major tensor with unspecified contents.
  static Tensor empty(DType dtype, std::vector<int64_t> shape);
  static Tensor empty(DType dtype, std::vector<int64_t> shape, Device device);
  /// A tensor with copies of these strings, in row-major order. Invalid UTF-8 is an InputError.
  /// A tensor of strings is made only by this function or by Frit, and stays on the host.
  static Tensor of_strings(std::vector<int64_t> shape, std::span<const std::string_view> strings);

  /// Views `data`, which need not be aligned. `strides` count elements, and are row-major if left
  /// out. `owner`, if given, is kept for as long as any copy of the view; otherwise the caller
  /// keeps the memory alive. `device` says whose address `data` is.
  Tensor(DType dtype, std::vector<int64_t> shape, void* data, std::vector<int64_t> strides = {},
         std::shared_ptr<void> owner = nullptr, Device device = {});

  DType dtype() const { return dtype_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  const std::vector<int64_t>& strides() const { return strides_; }
  /// The address of the element whose indices are all zero.
  void* data() const { return data_.get(); }
  Device device() const { return device_; }

  /// The elements of a tensor of strings, in row-major order. The texts last as long as any copy
  /// of the tensor, and a zero byte follows each.
  std::vector<std::string_view> strings() const;

  /// The number of elements.
  int64_t size() const;
  /// Whether the elements are row-major, with no gaps.
  bool is_contiguous() const;
  /// Whether the elements must not be written to, since other tensors may show them too. Only a
  /// cache that `RunOptions::grow_caches` shares between outputs comes from Frit like that.
  bool is_read_only() const { return is_read_only_; }
  /// The same view, marked as read-only.
  Tensor as_read_only() const;

  /// A new row-major tensor on `device`, with the same elements.
  Tensor copy_to(Device device) const;

 private:
  friend class StringTable;

  DType dtype_;
  std::vector<int64_t> shape_;
  std::vector<int64_t> strides_;
  std::shared_ptr<void> data_;
  std::shared_ptr<const StringTable> strings_;
  Device device_;
  bool is_read_only_ = false;
};

/// Copies the elements of `from` to `to`, and returns when the copy is done. The tensors have the
/// same dtype and shape, any strides and any devices, and share no memory. Strings cannot be
/// copied in place: use `Tensor::copy_to`.
FRIT_API void copy_tensor(const Tensor& from, const Tensor& to);

/// Says that work on a `CUstream` uses a tensor that Frit allocated on a GPU, so that Frit reuses
/// the memory only after that work. Work on the legacy default stream needs no such call.
FRIT_API void record_stream(const Tensor& tensor, void* cuda_stream);

}  // namespace frit
