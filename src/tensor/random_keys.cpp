#include "tensor/random_keys.h"

#include <utility>

namespace frit {

uint64_t RandomKeys::next_key(uint64_t node, std::optional<uint64_t> own_seed) {
  if (calls_ != nullptr && !own_seed) call_ = (*std::exchange(calls_, nullptr))++;
  uint64_t key = 0;
  for (const uint64_t part :
       {own_seed.value_or(seed_), own_seed ? 0 : node, call_, counts_[node]++}) {
    key = scramble((key ^ part) + kRandomStride, [](uint64_t word) { return word; });
  }
  return key;
}

}  // namespace frit
