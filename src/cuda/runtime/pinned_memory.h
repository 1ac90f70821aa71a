// One queue's page-locked memory: its `Status`, and a staging area for small copies. The GPU copies
// such memory by itself, whereas the driver may wait for the stream to copy any other.
#pragma once

#include "cuda/kernels/entries.h"
#include "cuda/runtime/gpu.h"

namespace frit::cuda {

class PinnedMemory {
 public:
  /// The driver stages a larger copy in pieces, which overlap with the transfer.
  static constexpr int64_t kMostStagedBytes = int64_t{1} << 20;

  explicit PinnedMemory(Gpu& gpu);

  api::Address status_address() const { return status_address_; }
  /// Gives `Status::fault` and clears it. No kernel is running.
  int32_t take_fault();
  void set_stopped(bool is_stopped);

  bool has_room(int64_t bytes) const;
  /// A place that is the caller's until `clear`. There is room.
  std::byte* stage(int64_t bytes);
  void clear() { staged_bytes_ = 0; }

 private:
  OwnedHandle<void*, &api::Functions::free_pinned> memory_;
  Status* status_ = nullptr;
  api::Address status_address_ = 0;
  int64_t staged_bytes_ = 0;
};

}  // namespace frit::cuda
