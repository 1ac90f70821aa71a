// Where a result goes when the step that computes it may decide its shape.
#pragma once

#include <span>
#include <vector>

#include "tensor/memory_budget.h"
#include "tensor/view.h"

namespace frit {

/// The buffer's memory serves again for the next result, so nothing is allocated once the sizes are
/// steady.
///
/// A step that is the last to read a tensor may be given that tensor's buffer as a *donor*. The
/// step can then take the memory over, or free it.
class ResultBuffer {
 public:
  explicit ResultBuffer(Allocator allocator) : block_(allocator) {}

  /// Gives the buffer a type, and returns where the elements go. The old elements are lost.
  std::byte* resize(DType dtype, std::span<const int64_t> shape);
  /// Resizes to the type of `tensor`, but with `size` on one axis.
  std::byte* resize_like(const View& tensor, int axis, int64_t size);
  /// Resizes to the type of `entry`, with a new axis of `size` at position `axis`.
  std::byte* resize_to_stack(const View& entry, int axis, int64_t size);
  /// Makes the result equal to `tensor`. With a `donor` whose memory begins with `tensor`, nothing
  /// is copied.
  void assign(const View& tensor, ResultBuffer* donor = nullptr);
  /// Acts as `assign` does, but the result has `size` on its first axis, which is at least the size
  /// that `tensor` has there. Returns where the added elements go. With a donor, a series of
  /// appends takes amortised constant time for each element.
  std::byte* append_to(const View& tensor, int64_t size, ResultBuffer* donor);

  /// Sends a result whose type is known at compile time to `place`. The result must have the type
  /// of `place`.
  void fix(const View& place);
  /// The result goes to `place` if the result turns out to have the type of `place`.
  void offer(const View& place) { offered_ = place; }
  /// The result gets memory of its own after all. Returns where the elements go.
  std::byte* decline_offer();
  /// Frees the memory as `Block::release` does. The shapes of earlier views stay valid.
  void release(int64_t least_bytes);
  /// Lets go of a donor's block that is far larger than the result. Earlier views become invalid.
  void shrink_to_fit();

  /// The view is valid until the buffer changes.
  View view() const { return {dtype_, shape_, data_}; }
  /// The tensor shares the buffer's own memory, so the buffer must not be used again.
  Tensor to_tensor(Device device) const {
    return {dtype_, shape_, data_, {}, block_.memory(), device};
  }
  /// Copies to this buffer's memory from memory of the same kind.
  MemorySpace& space() const { return block_.space(); }

 private:
  bool is_fixed() const { return data_ != nullptr && !block_.memory(); }
  std::byte* start_with(const View& tensor, std::span<const int64_t> shape, ResultBuffer* donor);

  Block block_;  // unused if the place is fixed
  DType dtype_ = DType::kFloat32;
  std::vector<int64_t> shape_;
  std::vector<int64_t> next_shape_;
  std::byte* data_ = nullptr;
  View offered_;
};

std::vector<ResultBuffer> make_result_buffers(size_t count, Allocator allocator);

}  // namespace frit
