#include "cuda/runtime/pinned_memory.h"

#include <atomic>

#include "base/checked.h"

namespace frit::cuda {
namespace {

// Room for a few of the largest copies, or for thousands of a loop's counters.
constexpr int64_t kStagingBytes = 4 * PinnedMemory::kMostStagedBytes;

static_assert(sizeof(Status) <= kAlignment, "the staging area starts after the status");

}  // namespace

PinnedMemory::PinnedMemory(Gpu& gpu) {
  const CurrentContext cuda(gpu.context());
  void* memory = nullptr;
  const auto allocate = [&] {
    return cuda->allocate_pinned(&memory, kAlignment + kStagingBytes, api::kHostMemoryMapped);
  };
  api::check(gpu.with_room(allocate), "allocate pinned memory");
  memory_ = {memory, {&gpu.context()}};
  status_ = new (memory) Status;
  api::check(cuda->address_of_pinned(&status_address_, memory, 0), "map pinned memory");
}

int32_t PinnedMemory::take_fault() { return std::atomic_ref(status_->fault).exchange(0); }

void PinnedMemory::set_stopped(bool is_stopped) {
  std::atomic_ref(status_->is_stopped).store(is_stopped ? 1 : 0);
}

bool PinnedMemory::has_room(int64_t bytes) const { return staged_bytes_ + bytes <= kStagingBytes; }

std::byte* PinnedMemory::stage(int64_t bytes) {
  std::byte* place = static_cast<std::byte*>(memory_.get()) + kAlignment + staged_bytes_;
  staged_bytes_ += round_up(bytes, kAlignment);
  return place;
}

}  // namespace frit::cuda
