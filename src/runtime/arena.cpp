#include "runtime/arena.h"

#include <algorithm>

#include "base/checked.h"
#include "base/memory.h"

namespace frit::runtime {

int64_t ArenaLayout::place(int64_t bytes) {
  // Even an empty array gets an offset of its own, by which it can be released.
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), kAlignment);
  int64_t offset = 0;
  auto next = taken_.begin();
  for (; next != taken_.end() && next->begin - offset < size; ++next) offset = next->end;
  taken_.insert(next, {offset, checked_add(offset, size)});
  peak_ = std::max(peak_, offset + size);
  return offset;
}

void ArenaLayout::release(int64_t offset) {
  taken_.erase(std::ranges::lower_bound(taken_, offset, {}, &Extent::begin));
}

void ArenaLayout::clear() {
  taken_.clear();
  peak_ = 0;
}

}  // namespace frit::runtime
