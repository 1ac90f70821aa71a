// As much of a call as compiling for it can depend on.
#pragma once

#include <span>
#include <vector>

#include "tensor/view.h"

namespace frit::specialize {

class ExampleInputs {
 public:
  /// Copies the inputs' types, and the elements of the small ones.
  ExampleInputs(std::span<const View> inputs, std::span<const int64_t> sizes);
  // The views point into the copies.
  ExampleInputs(const ExampleInputs&) = delete;
  ExampleInputs& operator=(const ExampleInputs&) = delete;

  std::span<const View> inputs() const { return inputs_; }
  /// What the caller passes for the graph's parameters.
  std::span<const int64_t> sizes() const { return sizes_; }

 private:
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<std::vector<std::byte>> elements_;
  std::vector<View> inputs_;
  std::vector<int64_t> sizes_;
};

}  // namespace frit::specialize
