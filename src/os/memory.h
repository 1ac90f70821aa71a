// Allocation of tensor memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace frit {

/// A cache line, which is also the widest vector.
inline constexpr int64_t kAlignment = 64;

using Memory = std::shared_ptr<std::byte>;

/// Uninitialised memory, aligned to `kAlignment` and never null. Throws ResourceError.
Memory allocate(int64_t bytes);

/// Where a device keeps its tensors. This base class is the host's own memory.
class MemorySpace {
 public:
  virtual ~MemorySpace() = default;

  /// Makes the same promises as `frit::allocate`.
  virtual Memory allocate(int64_t bytes);
  /// Copies between two ranges that do not overlap, and returns when the copy is done.
  virtual void copy(const std::byte* from, std::byte* to, int64_t bytes);
};

/// Gives the C heap's free pages back to the system.
void trim_heap();

}  // namespace frit
