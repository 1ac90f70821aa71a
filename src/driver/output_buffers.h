// The caller's own memory for some of a call's outputs, as `RunOptions::out` gives it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "frit/model.h"
#include "tensor/view.h"

namespace frit::driver {

/// Every refusal is an InputError.
class OutputBuffers {
 public:
  /// The arguments outlive this object.
  OutputBuffers(std::span<const TensorInfo> declared, const RunOptions& options, Device device);

  /// For each output, the place where kernels may write the output directly. An output has no such
  /// place if its destination is strided, or shares memory with an input or another destination.
  /// A place on the host is offered to the copy of an output that a GPU computes.
  std::vector<View> places(std::span<const Tensor> inputs) const;
  /// Those of the `chosen` outputs that have to come from a GPU to the host, each once.
  std::vector<int> downloaded(std::span<const int> chosen, std::span<const Tensor> inputs) const;
  /// Copies the outputs that went elsewhere, and puts each destination in its output's place.
  void deliver(std::vector<Tensor>& outputs) const;

 private:
  struct OutputBuffer {
    int output = 0;
    const Tensor* tensor = nullptr;
  };

  std::span<const TensorInfo> declared_;
  Device device_;
  std::vector<OutputBuffer> buffers_;
};

}  // namespace frit::driver
