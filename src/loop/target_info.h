// All that the passes and fusion know of the machine.
#pragma once

#include <cstdint>

namespace frit::loop {

struct TargetInfo {
  /// A contraction's register tile: the columns in one packed panel, and the rows done at once.
  int64_t panel_columns = 16;
  int64_t tile_rows = 6;
  /// The bytes that one thread's kernel should keep coming back to, in its nearest cache and in the
  /// largest one that it has to itself.
  int64_t near_cache_bytes = int64_t{32} << 10;
  int64_t cache_bytes = int64_t{512} << 10;
  /// Whether convolutions are faster with the channel axis innermost.
  bool prefers_channels_last = true;
};

}  // namespace frit::loop
