// A model's constants as its kernels read them. Each form of each is in memory once, whichever
// variants use it.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "base/locks.h"
#include "loop/plan.h"

namespace frit::runtime {

class ConstantStore {
 public:
  /// The memory of each array that is a constant. It stays for as long as someone holds it.
  /// Those that are packed now lie in one block, in this order. So even small ones get huge pages,
  /// and a kernel that fetches ahead past its last weights reaches those of the next.
  std::vector<Memory> get(std::span<const loop::Array> arrays, const ParallelFor& parallel_for);

 private:
  using Key = std::tuple<Digest, int64_t, std::optional<Packing>>;

  Mutex mutex_;
  std::map<Key, std::weak_ptr<std::byte>> entries_;
};

}  // namespace frit::runtime
