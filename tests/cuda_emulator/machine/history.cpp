#include "machine/history.h"

namespace emulator {

Stamp tick() {
  static Stamp time = 0;
  return time += kTick;
}

void History::check_order(Stamp earlier, Access earlier_access, const Accessor& who) {
  if (earlier == kInFlight) throw Hazard{Hazard::Kind::kUnfinishedCopy};
  if (who.non_coherent) throw Hazard{Hazard::Kind::kStaleCache};
  if (!who.reports_races || (earlier & who.now & kStrong)) return;
  if (earlier < who.block || (earlier & kEarlierBlock)) {
    throw Hazard{Hazard::Kind::kOtherBlock, earlier_access};
  }
  if (earlier < who.barrier) return;
  const Stamp differences =
      ((earlier ^ who.now) | (earlier | who.now) >> kSpreadShift) & kThreadBits;
  if (differences == 0) return;
  const bool same_warp = differences <= kLaneBits;
  if (same_warp && earlier < who.warp_barriers[earlier & kLaneBits] &&
      earlier < who.warp_barriers[who.now & kLaneBits]) {
    return;
  }
  throw Hazard{Hazard::Kind::kOtherThread, earlier_access, static_cast<int>(earlier & kThreadBits)};
}

}  // namespace emulator
