// The parts of a call that compiling a variant can depend on.
#pragma once

#include <span>
#include <vector>

#include "tensor/view.h"

namespace frit::specialize {

struct ExampleInputs {
  struct Input {
    DType dtype = DType::kFloat32;
    std::vector<int64_t> shape;
    /// The input's bytes. Empty for a large input.
    std::vector<std::byte> elements;
  };

  std::vector<Input> inputs;
  /// What the caller passes for the graph's parameters.
  std::vector<int64_t> sizes;

  /// Copies the inputs' types, and the elements of the small inputs.
  static ExampleInputs of(std::span<const View> inputs, std::span<const int64_t> sizes);
  /// The views are only to be read.
  std::vector<View> views() const;
};

}  // namespace frit::specialize
