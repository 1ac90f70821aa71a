// Where a result goes when the step that computes it may decide its shape.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tensor/memory_budget.h"
#include "tensor/view.h"

namespace frit {

/// A place for a result whose producer decides its shape. Its memory serves again for the next one.
class ResultBuffer {
 public:
  explicit ResultBuffer(Allocator allocator) : block_(allocator) {}

  /// Gives the buffer a type, and returns where the elements go. The old ones are lost.
  std::byte* resize(DType dtype, std::span<const int64_t> shape);
  /// The same with the type of `tensor`, but for `size` on one axis.
  std::byte* resize_like(const View& tensor, int axis, int64_t size);
  /// The same with one more axis of that size.
  std::byte* resize_to_stack(const View& entry, int axis, int64_t size);
  void assign(const View& tensor);
  /// For a result whose type is known beforehand: it goes to `place`, and must have its type.
  void fix(const View& place);

  /// The result goes to `place` if it turns out to have its type.
  void offer(const View& place) { offered_ = place; }

  /// Valid until the buffer changes.
  View view() const { return {dtype_, shape_, data_}; }
  /// Shares the buffer's own memory, so the buffer must not be used again.
  Tensor to_tensor() const { return {dtype_, shape_, data_, {}, block_.memory()}; }

 private:
  Block block_;  // unused if the place is fixed
  DType dtype_ = DType::kFloat32;
  std::vector<int64_t> shape_;
  std::vector<int64_t> next_shape_;
  std::byte* data_ = nullptr;
  View offered_;
};

std::vector<ResultBuffer> make_result_buffers(size_t count, Allocator allocator);

}  // namespace frit
