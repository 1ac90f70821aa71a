// A model's constants as its kernels read them. Each packing of each constant is in memory once,
// whichever variants use it, and is mapped from the cache if the cache has an entry for it.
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
  /// One constant in one packing, or in row-major order.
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

  /// The memory of each array that is a constant. The memory stays for as long as someone holds it.
  /// The constants that this call packs lie in one block, in the arrays' order. So even small
  /// constants get huge pages, and a kernel that fetches ahead past its last weights reaches the
  /// next kernel's weights.
  std::vector<Memory> get(std::span<const exec::Array> arrays, const ParallelFor& parallel_for);
  /// Takes in the weights that no kernel has asked for. None of these weights is borrowed
  /// afterwards.
  void adopt(std::span<const ConstantPtr> constants, const ParallelFor& parallel_for);
  /// The constant's memory, or null if the constant is neither in memory nor in the cache.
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
