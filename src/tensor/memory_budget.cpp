#include "tensor/memory_budget.h"

#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "tensor/allocation_failure.h"

namespace frit {
namespace {

// Room to grow takes at most a quarter of what a budget has left, since the call's other tensors
// need the rest.
constexpr int64_t kLeftPerSpareByte = 4;

// Claims as much of `spare` as the budget can afford beside `kept` bytes more, and returns that.
int64_t claim_spare(MemoryBudget& budget, int64_t spare, int64_t kept) {
  while (spare > 0 && !budget.can_claim(kept + (kLeftPerSpareByte * spare))) spare /= 2;
  budget.claim(spare);
  return spare;
}

}  // namespace

void MemoryBudget::claim(int64_t bytes) {
  if (!can_claim(bytes)) {
    fail<ResourceError>(
        "out of memory: the call needs at least {} bytes, but its memory_limit is {}",
        static_cast<uint64_t>(used_) + bytes, limit_);
  }
  used_ += bytes;
}

Block::Block(Block&& other) noexcept
    : allocator_(other.allocator_),
      memory_(std::move(other.memory_)),
      capacity_(std::exchange(other.capacity_, 0)),
      claimed_(std::exchange(other.claimed_, 0)) {}

std::byte* Block::reserve(int64_t bytes, int64_t kept) {
  if (bytes > claimed_) {
    allocator_.budget->claim(bytes - claimed_);
    claimed_ = bytes;
  }
  if (memory_ && bytes <= capacity_) return memory_.get();
  // Doubling keeps a value that grows at every iteration from allocating at every iteration.
  int64_t spare = std::max<int64_t>(0, (2 * capacity_) - bytes);
  if (space().commits_on_allocation()) {
    spare = claim_spare(*allocator_.budget, spare, kept);
    claimed_ += spare;
  }
  Memory larger;
  try {
    larger = space().allocate(bytes + spare);
  } catch (const AllocationFailure&) {
    if (std::exchange(spare, 0) == 0) throw;
    allocator_.budget->release(std::exchange(claimed_, bytes) - bytes);
    larger = space().allocate(bytes);
  }
  // For a moment, the kept bytes are in memory twice.
  allocator_.budget->claim(kept);
  if (kept > 0) space().copy(memory_.get(), larger.get(), kept);
  allocator_.budget->release(kept);
  memory_ = std::move(larger);
  capacity_ = bytes + spare;
  return memory_.get();
}

void Block::release(int64_t least_bytes) {
  if (capacity_ < least_bytes) return;
  allocator_.budget->release(std::exchange(claimed_, 0));
  memory_ = nullptr;
  capacity_ = 0;
}

void Block::shrink(int64_t bytes) {
  if (2 * bytes >= claimed_) return;
  Memory smaller = space().allocate(bytes);
  space().copy(memory_.get(), smaller.get(), bytes);
  memory_ = std::move(smaller);
  capacity_ = bytes;
  allocator_.budget->release(std::exchange(claimed_, bytes) - bytes);
}

void Block::swap(Block& other) noexcept {
  std::swap(memory_, other.memory_);
  std::swap(capacity_, other.capacity_);
  std::swap(claimed_, other.claimed_);
}

}  // namespace frit
