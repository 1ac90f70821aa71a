// A dense tensor as it passes between the parts of a running model. Unlike a `Tensor`, a view
// allocates nothing.
#pragma once

#include <span>

#include "frit/tensor.h"
#include "tensor/scalar.h"

namespace frit {

/// A row-major tensor whose shape and elements belong to someone else.
struct View {
  DType dtype = DType::kFloat32;
  std::span<const int64_t> shape;
  std::byte* data = nullptr;
  /// The same elements in the host's memory, if `data` is a device's and such a copy is at hand.
  std::byte* mirror = nullptr;

  int64_t size() const;
  int64_t bytes() const;
  Scalar element(int64_t index) const { return Scalar::load(dtype, data, index); }
};

/// The tensor is dense, and outlives the view.
View view_of(const Tensor& tensor);

}  // namespace frit
