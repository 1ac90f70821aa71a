#include "runtime/arena.h"

#include <algorithm>

#include "base/checked.h"
#include "os/memory.h"

namespace frit::runtime {

ArenaLayout::Extent ArenaLayout::place(int64_t bytes) {
  const int64_t size = round_up(std::max<int64_t>(bytes, 1), kAlignment);
  const auto gap = std::ranges::find_if(
      gaps_, [&](const Extent& each) { return each.end - each.begin >= size; });
  int64_t& start = gap == gaps_.end() ? top_ : gap->begin;
  const Extent taken{start, checked_add(start, size)};
  start = taken.end;
  if (gap != gaps_.end() && gap->begin == gap->end) gaps_.erase(gap);
  peak_ = std::max(peak_, top_);
  return taken;
}

void ArenaLayout::release(Extent freed) {
  auto next = std::ranges::lower_bound(gaps_, freed.begin, {}, &Extent::begin);
  if (next != gaps_.begin() && std::prev(next)->end == freed.begin) {
    freed.begin = std::prev(next)->begin;
    next = gaps_.erase(std::prev(next));
  }
  if (freed.end == top_) {
    top_ = freed.begin;
  } else if (next != gaps_.end() && next->begin == freed.end) {
    next->begin = freed.begin;
  } else {
    gaps_.insert(next, freed);
  }
}

void ArenaLayout::clear() {
  gaps_.clear();
  top_ = 0;
  peak_ = 0;
}

}  // namespace frit::runtime
