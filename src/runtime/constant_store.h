// A model's constants as its kernels read them. Each form of each is in memory once, whichever
// variants use it, and is mapped from the cache if that has it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "exec/execution_plan.h"
#include "os/cache.h"
#include "os/locks.h"

namespace frit::runtime {

class ConstantStore {
 public:
  /// One form of one constant.
  struct Key {
    Digest digest;
    int64_t element_size = 0;
    int64_t bytes = 0;
    std::optional<Packing> packing;

    static Key of(Digest digest, DType dtype, std::span<const int64_t> shape,
                  const std::optional<Packing>& packing);
    friend auto operator<=>(const Key&, const Key&) = default;
  };

  explicit ConstantStore(std::shared_ptr<Cache> cache = std::make_shared<Cache>())
      : cache_(std::move(cache)) {}

  /// The memory of each array that is a constant. It stays for as long as someone holds it.
  /// Those that are packed now lie in one block, in this order. So even small ones get huge pages,
  /// and a kernel that fetches ahead past its last weights reaches those of the next.
  std::vector<Memory> get(std::span<const exec::Array> arrays, const ParallelFor& parallel_for);
  /// Takes in the weights that no kernel has asked for. None of them is borrowed afterwards.
  void adopt(std::span<const ConstantPtr> constants, const ParallelFor& parallel_for);
  /// Null unless it is in memory or in the cache.
  Memory find(const Key& key);

  /// Writes the weights that are in memory to the cache.
  void store();

 private:
  std::vector<Memory> find_while_locked(std::span<const Key> keys, const ParallelFor& parallel_for);
  Memory from_cache(const Key& key) const;

  std::shared_ptr<Cache> cache_;
  Mutex mutex_;
  std::map<Key, std::weak_ptr<std::byte>> entries_;
};

}  // namespace frit::runtime
