// A queue's allocations and copies.
#include <algorithm>
#include <vector>

#include "cuda/runtime/cuda_queue.h"

namespace frit::cuda {

Memory CudaQueue::allocate(int64_t bytes) {
  DevicePool::Taken taken = gpu_.pool().take(bytes, calls_);
  if (!taken.memory) {
    wait();
    gpu_.free_idle(&calls_);
    taken = gpu_.pool().take(bytes, calls_);
  }
  if (!taken.memory) out_of_device_memory(gpu_.context(), bytes);
  if (taken.was_given_away) must_follow_ = true;
  return std::move(taken.memory);
}

void CudaQueue::follow_caller(const void* address) {
  must_follow_ = true;
  if (!gpu_.pool().is_shared(address)) return;
  api::check(CurrentContext(gpu_.context())->wait_for_context(), "wait for a GPU");
}

void CudaQueue::copy(const std::byte* from, std::byte* to, int64_t bytes) {
  if (bytes == 0) return;
  const CurrentContext cuda(gpu_.context());
  api::check(cuda->copy(api::address_of(to), api::address_of(from), bytes, next_in_stream(cuda)),
             "copy on a GPU");
  count_work();
}

void CudaQueue::copy_rows(const RowCopy& rows) {
  if (rows.rows > 1 && rows.row_bytes > 0) {
    const auto side = [](const std::byte* start, size_t stride) {
      return api::Copy2D::Side{.device = api::address_of(start), .pitch = stride};
    };
    const api::Copy2D all{side(rows.from, rows.from_stride), side(rows.to, rows.to_stride),
                          static_cast<size_t>(rows.row_bytes), static_cast<size_t>(rows.rows)};
    const CurrentContext cuda(gpu_.context());
    const api::Result result = cuda->copy_2d(&all, next_in_stream(cuda));
    count_work();
    // The driver may refuse strides that are very large, or not of its own making.
    if (result != api::kInvalidValue) return api::check(result, "copy on a GPU");
  }
  for (int64_t i = 0; i < rows.rows && rows.row_bytes > 0; ++i) {
    copy(rows.from + (i * rows.from_stride), rows.to + (i * rows.to_stride), rows.row_bytes);
  }
}

void CudaQueue::upload(const runtime::Transfer& transfer) {
  auto [from, to, bytes] = transfer;
  if (bytes == 0) return;
  const bool is_staged = bytes <= PinnedMemory::kMostStagedBytes;
  if (is_staged) {
    if (!pinned_.has_room(bytes)) wait();
    std::byte* staged = pinned_.stage(bytes);
    std::copy_n(from, bytes, staged);
    from = staged;
  }
  const CurrentContext cuda(gpu_.context());
  api::check(cuda->upload(api::address_of(to), from, bytes, next_in_stream(cuda)), "copy to a GPU");
  if (!is_staged) wait();
}

void CudaQueue::download(std::span<const runtime::Transfer> transfers) {
  std::vector<runtime::Transfer> staged;
  const auto finish = [&] {
    wait();
    for (const auto& [from, to, bytes] : staged) std::copy_n(from, bytes, to);
    staged.clear();
  };
  const CurrentContext cuda(gpu_.context());
  for (const auto& [from, to, bytes] : transfers) {
    if (bytes == 0) continue;
    std::byte* landing = to;
    if (bytes <= PinnedMemory::kMostStagedBytes) {
      if (!pinned_.has_room(bytes)) finish();
      landing = pinned_.stage(bytes);
      staged.push_back({landing, to, bytes});
    }
    api::check(cuda->download(landing, api::address_of(from), bytes, next_in_stream(cuda)),
               "copy from a GPU");
  }
  finish();
}

}  // namespace frit::cuda
