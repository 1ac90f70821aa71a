// A call's work on a GPU, in the order of one stream.
#pragma once

#include <optional>

#include "cuda/runtime/fault_table.h"
#include "cuda/runtime/graph_cache.h"
#include "cuda/runtime/pinned_memory.h"

namespace frit::cuda {

/// Launches are held back until a copy, a wait or `submit`, and then start together.
class CudaQueue : public runtime::Queue {
 public:
  explicit CudaQueue(Gpu& gpu);

  /// Begins a call, on the queue's own stream or on the caller's.
  void open(std::optional<void*> stream);
  void close() noexcept override;

  bool commits_on_allocation() const override { return true; }

  void launch(const Request& request, Cancellation& cancellation) override;
  Seconds time(const Request& request, Cancellation& cancellation) override;
  void submit() override;
  void wait() override;

  // cuda_queue_memory.cpp
  Memory allocate(int64_t bytes) override;
  void follow_caller(const void* address) override;
  void copy(const std::byte* from, std::byte* to, int64_t bytes) override;
  void copy_rows(const RowCopy& rows) override;
  void upload(const runtime::Transfer& transfer) override;
  void download(std::span<const runtime::Transfer> transfers) override;

 private:
  using OwnedEvent = OwnedHandle<api::Event, &api::Functions::destroy_event>;

  OwnedEvent make_event(unsigned flags);
  bool is_on_own_stream() const { return stream_ == own_stream_.get(); }
  bool must_poll(const Request& request) const;
  void hold_back(const Request& request);
  /// The stream, with all the work so far on it, for more work to follow.
  api::Stream next_in_stream(const CurrentContext& cuda);
  /// Follows each launch or copy that may use a kernel or a weight after the call has returned.
  void count_work();
  void launch_batch(const CurrentContext& cuda);
  void wait_or_stop(Cancellation& cancellation);
  void synchronize();

  Gpu& gpu_;
  PinnedMemory pinned_;
  OwnedHandle<api::Stream, &api::Functions::destroy_stream> own_stream_;
  OwnedEvent followed_;
  OwnedEvent started_;
  OwnedEvent finished_;
  GraphCache graphs_;
  FaultTable faults_;
  DevicePool::Calls calls_ = 0;

  api::Stream stream_ = nullptr;
  LaunchBatch batch_;
  /// Whether the next work has to come after the work on the legacy default stream.
  bool must_follow_ = false;
  /// Whether the stream has had work since the last wait, and the sum of its launches' depths.
  bool is_busy_ = false;
  int64_t backlog_ = 0;
};

}  // namespace frit::cuda
