// What scheduling knows of a CPU.
#pragma once

#include <optional>
#include <vector>

#include "cpu/machine.h"
#include "graph/target_info.h"

namespace frit::cpu {

/// How many neighbouring windows are computed together. Seven sums hide most of the latency of a
/// multiply-add, and fit in AVX2's 16 registers beside seven loads and a weight.
inline constexpr int kWindowNeighbours = 7;

/// The sums of a contraction that stay in registers together.
struct Tile {
  int64_t rows = 6;
  int64_t columns = 16;  // in one packed panel
};

struct Tuning {
  /// The register tiles, from the best to the worst when no column is wasted. The last tile is one
  /// vector wide.
  std::vector<Tile> tiles{{}};
  /// The bytes that one thread's kernel should keep coming back to: in the nearest cache, and in
  /// the largest cache that the thread has to itself.
  int64_t near_cache_bytes = int64_t{32} << 10;
  int64_t cache_bytes = kLeastCacheBytes;

  /// The tile that covers this many columns at the least cost. The number of columns may be
  /// unknown.
  Tile tile_for(std::optional<int64_t> columns) const;
};

Tuning tuning_for(const Machine& machine);

graph::TargetInfo target_info(const Machine& machine);

}  // namespace frit::cpu
