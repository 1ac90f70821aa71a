// The weights of one model as its kernels read them, shared by all its variants.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "base/constant.h"

namespace frit::runtime {

class ConstantStore {
 public:
  /// The constant's elements, row-major or packed. Equal requests get the same memory for as long
  /// as anyone holds it.
  Memory get(const Constant& constant, const std::optional<Packing>& packing,
             const ParallelFor& parallel_for);

 private:
  using Key = std::tuple<Digest, int64_t, std::optional<Packing>>;

  std::mutex mutex_;
  std::map<Key, std::weak_ptr<std::byte>> entries_;
};

}  // namespace frit::runtime
