#include "tensor/block_pool.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

#include "os/locks.h"

namespace frit {
namespace {

// Blocks larger than this take so long to fill that their page faults do not matter.
constexpr int64_t kMostPooledBytes = int64_t{1} << 32;
constexpr size_t kMaxIdleBlocks = 32;

}  // namespace

struct BlockPool::FreeList {
  struct IdleBlock {
    Memory memory;
    int64_t capacity = 0;
    int64_t idle_since = 0;
  };

  Mutex mutex;
  std::vector<IdleBlock> blocks;  // the most recently used last
  int64_t calls = 0;
};

BlockPool::BlockPool() : free_list_(std::make_shared<FreeList>()) {
  free_list_->blocks.reserve(kMaxIdleBlocks);
}

Memory BlockPool::allocate(int64_t bytes) {
  if (bytes < kLeastPooledBytes || bytes > kMostPooledBytes) return frit::allocate(bytes);
  // Powers of two let calls of similar sizes share a block. Pages never touched cost nothing.
  const auto capacity = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(bytes)));
  Memory memory;
  {
    const std::scoped_lock lock(free_list_->mutex);
    auto& blocks = free_list_->blocks;
    const auto found =
        std::ranges::find(blocks.rbegin(), blocks.rend(), capacity, &FreeList::IdleBlock::capacity);
    if (found != blocks.rend()) {
      memory = found->memory;
      blocks.erase(std::next(found).base());
    }
  }
  if (!memory) memory = frit::allocate(capacity);
  return {memory.get(), [memory, capacity, home = std::weak_ptr(free_list_)](std::byte*) {
            const std::shared_ptr<FreeList> list = home.lock();
            if (!list) return;
            const std::scoped_lock lock(list->mutex);
            if (list->blocks.size() == kMaxIdleBlocks) list->blocks.erase(list->blocks.begin());
            list->blocks.push_back({memory, capacity, list->calls});
          }};
}

void BlockPool::tick() {
  const std::scoped_lock lock(free_list_->mutex);
  ++free_list_->calls;
  std::erase_if(free_list_->blocks, [&](const FreeList::IdleBlock& block) {
    return free_list_->calls - block.idle_since > kMaxIdleCalls;
  });
}

int64_t BlockPool::idle_bytes() const {
  const std::scoped_lock lock(free_list_->mutex);
  int64_t total = 0;
  for (const FreeList::IdleBlock& block : free_list_->blocks) total += block.capacity;
  return total;
}

}  // namespace frit
