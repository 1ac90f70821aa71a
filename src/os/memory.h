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

/// Runs of bytes that lie at even distances, and where a copy of them goes.
struct RowCopy {
  const std::byte* from = nullptr;
  int64_t from_stride = 0;
  std::byte* to = nullptr;
  int64_t to_stride = 0;
  int64_t row_bytes = 0;
  int64_t rows = 0;
};

/// Where a call keeps its tensors. This base class is the host's own memory. A device's memory
/// space does its copies in order with its launches.
class MemorySpace {
 public:
  virtual ~MemorySpace() = default;

  /// Makes the same promises as `frit::allocate`.
  virtual Memory allocate(int64_t bytes);
  /// Copies between two ranges that do not overlap.
  virtual void copy(const std::byte* from, std::byte* to, int64_t bytes);
  virtual void copy_rows(const RowCopy& rows);
  /// Whether bytes cost memory before they are touched, as a GPU's do and the host's do not.
  virtual bool commits_on_allocation() const { return false; }
};

/// Gives the C heap's free pages back to the system.
void trim_heap();

}  // namespace frit
