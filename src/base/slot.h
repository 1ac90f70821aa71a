// Dense tensors as they pass between the parts of a running model. Neither kind allocates once the
// sizes are steady, as a `Tensor` would.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/allowance.h"
#include "base/scalar.h"
#include "frit/tensor.h"

namespace frit {

/// A row-major tensor whose shape and elements belong to someone else.
struct View {
  DType dtype = DType::kFloat32;
  std::span<const int64_t> shape;
  std::byte* data = nullptr;

  int64_t size() const;
  int64_t bytes() const;
  Scalar element(int64_t index) const { return Scalar::load(dtype, data, index); }
};

/// The tensor is dense, and outlives the view.
View view_of(const Tensor& tensor);

/// A place for a result whose producer decides its shape. Its memory serves again for the next one.
class Slot {
 public:
  explicit Slot(Supply supply) : block_(supply) {}

  /// Gives the slot a type, and returns where the elements go. The old ones are lost.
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

  /// Valid until the slot changes.
  View view() const { return {dtype_, shape_, data_}; }
  /// Shares the slot's own memory, so the slot must not be used again.
  Tensor to_tensor() const { return {dtype_, shape_, data_, {}, block_.memory()}; }

 private:
  Block block_;  // unused if the place is fixed
  DType dtype_ = DType::kFloat32;
  std::vector<int64_t> shape_;
  std::vector<int64_t> next_shape_;
  std::byte* data_ = nullptr;
  View offered_;
};

std::vector<Slot> make_slots(size_t count, Supply supply);

}  // namespace frit
