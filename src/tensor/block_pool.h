// Recycles the host's large blocks from call to call, because faulting in fresh pages can cost more
// than the kernels that fill them.
#pragma once

#include <cstdint>
#include <memory>

#include "os/memory.h"

namespace frit {

class BlockPool : public MemorySpace {
 public:
  /// A block that no call has wanted for this many calls is freed, so a spike does not last.
  static constexpr int64_t kMaxIdleCalls = 64;

  /// The heap recycles smaller blocks well enough by itself.
  static constexpr int64_t kLeastPooledBytes = int64_t{64} << 10;

  BlockPool();

  /// The block returns to the pool when its last holder lets go. The block may outlive the pool.
  Memory allocate(int64_t bytes) override;
  /// Marks the passing of one call.
  void tick();
  int64_t idle_bytes() const;

 private:
  struct FreeList;
  std::shared_ptr<FreeList> free_list_;
};

}  // namespace frit
