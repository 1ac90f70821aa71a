#include "runtime/arena.h"

#include <algorithm>

#include "base/checked.h"
#include "base/memory.h"

namespace frit::runtime {

int64_t ArenaLayout::place(int64_t bytes) {
  // Even an empty array gets an offset of its own, by which it can be released.
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), kAlignment);
  int64_t offset = 0;
  for (const auto& [begin, end] : taken_) {
    if (begin - offset >= size) break;
    offset = end;
  }
  taken_[offset] = checked_add(offset, size);
  peak_ = std::max(peak_, offset + size);
  return offset;
}

}  // namespace frit::runtime
