// The memory that one call may hold, and the blocks that count against that budget.
#pragma once

#include <cstdint>

#include "tensor/block_pool.h"

namespace frit {

/// Only the calling thread uses a call's budget.
class MemoryBudget {
 public:
  explicit MemoryBudget(int64_t limit) : limit_(limit) {}

  /// A claim beyond the limit is a ResourceError, and then nothing is claimed.
  void claim(int64_t bytes);
  bool can_claim(int64_t bytes) const { return bytes <= limit_ - used_; }
  void release(int64_t bytes) { used_ -= bytes; }

 private:
  int64_t limit_;
  int64_t used_ = 0;
};

/// Where one call gets a kind of memory.
struct Allocator {
  MemorySpace* space = nullptr;
  MemoryBudget* budget = nullptr;
};

/// Memory that serves from one use to the next, and grows as needed. A block claims the most bytes
/// that it has been asked for, since pages beyond those bytes are never touched. The memory budget
/// outlives the block.
class Block {
 public:
  explicit Block(Allocator allocator) : allocator_(allocator) {}
  Block(Block&& other) noexcept;
  Block& operator=(Block&&) = delete;
  ~Block() { allocator_.budget->release(claimed_); }

  /// Only the first `kept` bytes survive if the block has to move.
  std::byte* reserve(int64_t bytes, int64_t kept = 0);
  /// Gives the memory back to the pool and the budget, unless the block is smaller than
  /// `least_bytes`.
  void release(int64_t least_bytes = 0);
  /// Moves the first `bytes` to a smaller block, if they are under half of what the block claims.
  void shrink(int64_t bytes);
  /// The two blocks have one budget.
  void swap(Block& other) noexcept;

  MemorySpace& space() const { return *allocator_.space; }
  /// Null until something is reserved.
  const Memory& memory() const { return memory_; }

 private:
  Allocator allocator_;
  Memory memory_;
  int64_t capacity_ = 0;
  int64_t claimed_ = 0;
};

}  // namespace frit
