// Remembers the last write and the last reads of each piece of memory, to find races.
//
// A logical clock ticks at the start of each launch and block, and at each barrier. Two accesses
// race unless one thread made both, both are strong (atomic or volatile), or a barrier that both
// threads passed lies between them. The clock never goes back, so no history is ever cleared.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "machine/buffer.h"

namespace emulator {

// A time of the logical clock in the high bits, and who accessed the memory in the low bits.
using Stamp = uint64_t;

constexpr Stamp kLaneBits = 31;
constexpr Stamp kThreadBits = 1023;
// One stamp can stand for the accesses of several threads. This field then holds the bits in which
// their indices differ.
constexpr int kSpreadShift = 10;
constexpr Stamp kStrong = Stamp{1} << 20;
// The stamp also stands for an access by an earlier block of the launch.
constexpr Stamp kEarlierBlock = Stamp{1} << 21;
constexpr Stamp kTick = Stamp{1} << 22;
// The write of a cp.async that its thread has not waited for.
constexpr Stamp kInFlight = Stamp{1} << 62;
// The cell's history is in the cells of its parts.
constexpr Stamp kSplit = Stamp{1} << 63;

// Advances the logical clock, and returns its new time.
Stamp tick();

enum class Access { kRead, kWrite };
// Shared memory is uninitialised when a block starts, and no other block can reach it.
enum class Lifetime { kBlock, kAllocation };

// The thread that accesses memory, and the times at which it last synchronised with other threads.
struct Accessor {
  Stamp launch;
  Stamp block;
  Stamp barrier;
  // When each lane of the warp last passed a bar.warp.sync.
  const Stamp* warp_barriers;
  Stamp now;
  bool reports_races;
  // ld.global.nc reads through a cache that does not see the launch's own writes.
  bool non_coherent;
};

// Why an access is wrong. The caller, which knows the address, turns it into a Fault.
struct Hazard {
  enum class Kind { kUninitialised, kUnfinishedCopy, kStaleCache, kOtherThread, kOtherBlock };
  Kind kind;
  Access earlier_access = Access::kWrite;
  int earlier_thread = 0;
};

class History {
 public:
  History() = default;
  explicit History(size_t bytes) : bytes_(round_up(bytes, 16)) {
    level<16>() = Buffer<Cell>(bytes_ / 16);
  }
  explicit operator bool() const { return bytes_ != 0; }

  // Notes an aligned access of kBytes. Throws a Hazard.
  template <int kBytes, Access kAccess, Lifetime kLifetime>
  [[gnu::always_inline]] void record(uint64_t offset, const Accessor& who) {
    if constexpr (kBytes < 16) split<16>(offset);
    if constexpr (kBytes < 4) split<4>(offset);
    if constexpr (kBytes < 2) split<2>(offset);
    constexpr int kCellBytes = kBytes == 8 ? 4 : kBytes;
    for (int part = 0; part < kBytes; part += kCellBytes) {
      record_cell<kCellBytes, kAccess, kLifetime>(offset + part, who);
    }
  }

  // Replaces the last write of 4, 8 or 16 aligned bytes, without any check.
  void set_write(uint64_t offset, int bytes, Stamp stamp) {
    if (bytes == 16) {
      cell<16>(offset) = {.write = stamp};
      return;
    }
    split<16>(offset);
    for (int word = 0; word < bytes; word += 4) cell<4>(offset + word) = {.write = stamp};
  }

 private:
  struct Cell {
    Stamp write;
    Stamp read;
  };

  // A cell stands for 16 bytes until a narrower access splits it into words, halves and then bytes.
  static constexpr int part_bytes(int bytes) { return bytes == 16 ? 4 : bytes / 2; }

  template <int kBytes>
  Buffer<Cell>& level() {
    return levels_[kBytes == 16 ? 3 : kBytes / 2];
  }

  template <int kBytes>
  Cell& cell(uint64_t offset) {
    return level<kBytes>()[offset / kBytes];
  }

  template <int kBytes>
  [[gnu::always_inline]] void split(uint64_t offset) {
    Cell& whole = cell<kBytes>(offset);
    if (whole.write == kSplit) return;
    constexpr int kPart = part_bytes(kBytes);
    if (!level<kPart>()) level<kPart>() = Buffer<Cell>(bytes_ / kPart);
    std::fill_n(&cell<kPart>(offset - offset % kBytes), kBytes / kPart, whole);
    whole.write = kSplit;
  }

  template <Lifetime kLifetime>
  static bool in_earlier_block(Stamp stamp, const Accessor& who) {
    return kLifetime == Lifetime::kAllocation && stamp - who.launch < who.block - who.launch;
  }

  // The stamp that stands for both an earlier access and this one.
  template <Lifetime kLifetime>
  static Stamp merged(Stamp earlier, const Accessor& who) {
    const Stamp now = who.now & (earlier | ~kStrong);
    if (in_earlier_block<kLifetime>(earlier, who)) return now | kEarlierBlock;
    const bool flagged = kLifetime == Lifetime::kAllocation && earlier >= who.block;
    const Stamp flag = flagged ? earlier & kEarlierBlock : 0;
    if (earlier < who.barrier) return who.now | flag;
    Stamp spread = ((earlier ^ now) | earlier >> kSpreadShift) & kThreadBits;
    if (earlier < who.warp_barriers[now & kLaneBits]) spread &= ~kLaneBits;
    return now | flag | spread << kSpreadShift;
  }

  // Whether plain reads by several threads already stand for this one. Any write that races with it
  // also races with them. Most reads of a tile end here.
  static bool is_covered(Stamp read, const Accessor& who) {
    constexpr Stamp kLaneSpread = kLaneBits << kSpreadShift;
    constexpr Stamp kWarpSpread = (kThreadBits & ~kLaneBits) << kSpreadShift;
    if (read < who.barrier || (read & kStrong)) return false;
    const bool same_warp_and_time = ((read ^ who.now) & ~(kLaneSpread | kLaneBits)) == 0;
    return (read & kWarpSpread) || (same_warp_and_time && (read & kLaneSpread));
  }

  // Throws a Hazard if nothing orders an earlier access of this launch before this one.
  static void check_order(Stamp earlier, Access earlier_access, const Accessor& who);

  template <int kBytes, Access kAccess, Lifetime kLifetime>
  [[gnu::noinline]] void record_parts(uint64_t offset, const Accessor& who) {
    for (int part = 0; part < kBytes; part += part_bytes(kBytes)) {
      record_cell<part_bytes(kBytes), kAccess, kLifetime>(offset + part, who);
    }
    if (kAccess == Access::kWrite && !(who.now & kStrong)) cell<kBytes>(offset) = {who.now, 0};
  }

  template <int kBytes, Access kAccess, Lifetime kLifetime>
  [[gnu::always_inline]] void record_cell(uint64_t offset, const Accessor& who) {
    Cell& last = cell<kBytes>(offset);
    if (kAccess == Access::kRead && last.write < who.barrier && is_covered(last.read, who)) return;
    const Stamp horizon = kLifetime == Lifetime::kBlock ? who.barrier : who.launch;
    if (last.write >= horizon) [[unlikely]] {
      if constexpr (kBytes > 1) {
        if (last.write == kSplit) return record_parts<kBytes, kAccess, kLifetime>(offset, who);
      }
      check_order(last.write, Access::kWrite, who);
    }
    if constexpr (kAccess == Access::kRead) {
      if (kLifetime == Lifetime::kBlock && last.write < who.block) [[unlikely]] {
        throw Hazard{Hazard::Kind::kUninitialised};
      }
      last.read = merged<kLifetime>(last.read, who);
    } else {
      if (last.read >= horizon) check_order(last.read, Access::kRead, who);
      last.write = who.now & kStrong ? merged<kLifetime>(last.write, who) : who.now;
    }
  }

  size_t bytes_ = 0;
  // Cells of 1, 2, 4 and 16 bytes. The narrow ones are made when a narrow access needs them.
  std::array<Buffer<Cell>, 4> levels_;
};

}  // namespace emulator
