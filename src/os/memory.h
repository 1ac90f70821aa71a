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

}  // namespace frit
