#include "driver/output_buffers.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "driver/device_inputs.h"
#include "driver/input_checks.h"
#include "tensor/overlap.h"
#include "tensor/tensor.h"

namespace frit::driver {
namespace {

// Strided tensors may interleave without meeting.
bool surely_overlap(const Tensor& a, const Tensor& b) {
  return may_overlap(a, b) && (a.data() == b.data() || (is_dense(a) && is_dense(b)));
}

}  // namespace

OutputBuffers::OutputBuffers(std::span<const TensorInfo> declared, const RunOptions& options,
                             Device device)
    : declared_(declared), device_(device) {
  for (const auto& [name, tensor] : options.out) {
    buffers_.push_back({position_of(declared, name, "output"), &tensor});
    check_device(tensor, "out", name, device);
    for (const auto& [other_name, other] : options.out) {
      if (name < other_name && surely_overlap(tensor, other)) {
        fail<InputError>("out '{}' and out '{}' share memory", name, other_name);
      }
    }
    if (!has_distinct_elements(tensor)) {
      fail<InputError>("out '{}' has strides {}, by which its elements may share memory", name,
                       list_text(tensor.strides()));
    }
  }
}

std::vector<View> OutputBuffers::places(std::span<const Tensor> inputs) const {
  if (buffers_.empty()) return {};
  std::vector<View> places(declared_.size());
  for (const OutputBuffer& buffer : buffers_) {
    const Tensor& tensor = *buffer.tensor;
    const auto meets = [&](const Tensor& other) { return may_overlap(tensor, other); };
    const auto is_rival = [&](const OutputBuffer& other) {
      return &other != &buffer && meets(*other.tensor);
    };
    if (is_dense(tensor) && std::ranges::none_of(inputs, meets) &&
        std::ranges::none_of(buffers_, is_rival)) {
      places[buffer.output] = view_of(tensor);
    }
  }
  return places;
}

std::vector<int> OutputBuffers::downloaded(std::span<const int> chosen,
                                           std::span<const Tensor> inputs) const {
  if (device_.is_host()) return {};
  const auto is_on_host = [](const Tensor& tensor) { return tensor.device().is_host(); };
  const bool come_from_host = std::ranges::all_of(inputs, is_on_host);
  std::vector<int> positions;
  for (const int output : chosen) {
    const auto given = std::ranges::find(buffers_, output, &OutputBuffer::output);
    if (given == buffers_.end() ? come_from_host : is_on_host(*given->tensor)) {
      append_unique(positions, output);
    }
  }
  return positions;
}

void OutputBuffers::deliver(std::vector<Tensor>& outputs) const {
  for (const auto& [position, tensor] : buffers_) {
    const Tensor& output = outputs[position];
    if (output.dtype() == tensor->dtype() && output.shape() == tensor->shape()) continue;
    fail<InputError>("out '{}' is {}{}, but that output is {}{}", declared_[position].name,
                     dtype_name(tensor->dtype()), list_text(tensor->shape()),
                     dtype_name(output.dtype()), list_text(output.shape()));
  }
  for (const auto& [position, tensor] : buffers_) {
    if (outputs[position].data() != tensor->data()) copy_tensor(outputs[position], *tensor);
    outputs[position] = *tensor;
  }
}

}  // namespace frit::driver
