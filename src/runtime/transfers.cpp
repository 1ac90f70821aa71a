#include "runtime/transfers.h"

#include <array>

namespace frit::runtime {

View upload(const View& tensor, ResultBuffer& place, Run& run) {
  if (run.is_on_host) return tensor;
  std::byte* data = place.resize(tensor.dtype, tensor.shape);
  run.queue.upload({tensor.data, data, tensor.bytes()});
  return {tensor.dtype, tensor.shape, data, tensor.data};
}

void Readback::fetch(std::span<const int> positions) {
  if (run_.is_on_host) return;
  transfers_.clear();
  for (const int i : positions) {
    if (shown_[i].data != nullptr) continue;
    const int64_t bytes = shown_[i].bytes();
    shown_[i].data = copies_[i].reserve(bytes);
    if (bytes > 0) transfers_.push_back({tensors_[i].data, shown_[i].data, bytes});
  }
  if (!transfers_.empty()) run_.queue.download(transfers_);
}

std::span<const View> Readback::show_mirrors(std::span<const View> tensors) {
  tensors_ = tensors;
  shown_.clear();
  for (const View& tensor : tensors) shown_.push_back({tensor.dtype, tensor.shape, tensor.mirror});
  while (copies_.size() < tensors.size()) copies_.emplace_back(run_.host_memory());
  return shown_;
}

View Readback::read_from_device(const View& tensor) {
  show_mirrors({&tensor, 1});
  fetch(std::array{0});
  return shown_[0];
}

}  // namespace frit::runtime
