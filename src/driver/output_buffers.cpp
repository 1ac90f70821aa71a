#include "driver/output_buffers.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "driver/device_inputs.h"
#include "driver/input_checks.h"
#include "tensor/tensor.h"

namespace frit::driver {
namespace {

// The two tensors' ranges meet. Strided tensors may still interleave without meeting.
bool surely_overlap(const Tensor& a, const Tensor& b) {
  return a.data() == b.data() || (is_dense(a) && is_dense(b));
}

}  // namespace

OutputBuffers::OutputBuffers(std::span<const TensorInfo> declared, const RunOptions& options,
                             Device device)
    : declared_(declared), device_(device) {
  for (const auto& [name, tensor] : options.out) {
    OutputBuffer buffer{position_of(declared, name, "output"), &tensor, ByteRange(tensor)};
    check_device(tensor, "out", name, device);
    if (tensor.is_read_only()) fail<InputError>("out '{}' is read-only", name);
    if (tensor.dtype() == DType::kString) fail<InputError>("out '{}' cannot take strings", name);
    for (OutputBuffer& earlier : buffers_) {
      if (!earlier.meets(tensor, buffer.range)) continue;
      if (surely_overlap(tensor, *earlier.tensor)) {
        fail<InputError>("out '{}' and out '{}' share memory", declared[earlier.output].name, name);
      }
      earlier.has_rival = buffer.has_rival = true;
    }
    if (!has_distinct_elements(tensor)) {
      fail<InputError>("out '{}' has strides {}, by which its elements may share memory", name,
                       list_text(tensor.strides()));
    }
    buffers_.push_back(buffer);
  }
}

OutputBuffers::Places OutputBuffers::places(std::span<const Tensor> inputs) const {
  if (buffers_.empty()) return {};
  const auto ranges = map_to_vector(inputs, [](const Tensor& input) { return ByteRange(input); });
  Places places{.own = std::vector<View>(declared_.size())};
  std::vector<int> met;
  for (const OutputBuffer& buffer : buffers_) {
    if (buffer.has_rival) continue;
    met.clear();
    for (int i = 0; i < count_of(inputs); ++i) {
      if (buffer.meets(inputs[i], ranges[i])) met.push_back(i);
    }
    if (met.size() == 1) places.shared.push_back({buffer.output, met[0], buffer.tensor});
    if (met.empty() && is_dense(*buffer.tensor))
      places.own[buffer.output] = view_of(*buffer.tensor);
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
  for (const OutputBuffer& buffer : buffers_) {
    const Tensor& output = outputs[buffer.output];
    const Tensor& tensor = *buffer.tensor;
    if (output.dtype() == tensor.dtype() && output.shape() == tensor.shape()) continue;
    fail<InputError>("out '{}' is {}{}, but that output is {}{}", declared_[buffer.output].name,
                     dtype_name(tensor.dtype()), list_text(tensor.shape()),
                     dtype_name(output.dtype()), list_text(output.shape()));
  }
  for (const OutputBuffer& buffer : buffers_) {
    Tensor& output = outputs[buffer.output];
    if (output.data() != buffer.tensor->data()) copy_tensor(output, *buffer.tensor);
    output = *buffer.tensor;
  }
}

}  // namespace frit::driver
