// The caller's own memory for some of a call's outputs, as `RunOptions::out` gives it.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "frit/model.h"
#include "runtime/call.h"
#include "tensor/overlap.h"
#include "tensor/view.h"

namespace frit::driver {

/// Every refusal is an InputError.
class OutputBuffers {
 public:
  /// The arguments outlive this object.
  OutputBuffers(std::span<const TensorInfo> declared, const RunOptions& options, Device device);

  /// The destinations that a run may write directly. A destination that shares memory with another
  /// destination, or with several inputs, is in neither list.
  struct Places {
    /// For each output, its destination if that is dense and shares no memory. A place on the host
    /// is offered to the copy of an output that a GPU computes.
    std::vector<View> own;
    std::vector<runtime::SharedPlace> shared;
  };

  Places places(std::span<const Tensor> inputs) const;
  /// Those of the `chosen` outputs that have to come from a GPU to the host, each once.
  std::vector<int> downloaded(std::span<const int> chosen, std::span<const Tensor> inputs) const;
  /// Copies the outputs that went elsewhere, and puts each destination in its output's place.
  void deliver(std::vector<Tensor>& outputs) const;

 private:
  struct OutputBuffer {
    int output = 0;
    const Tensor* tensor = nullptr;
    ByteRange range;
    /// Whether another destination lies in the range.
    bool has_rival = false;

    bool meets(const Tensor& other, const ByteRange& other_range) const {
      return range.meets(tensor->data(), other_range, other.data());
    }
  };

  std::span<const TensorInfo> declared_;
  Device device_;
  std::vector<OutputBuffer> buffers_;
};

}  // namespace frit::driver
