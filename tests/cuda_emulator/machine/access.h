// Checked accesses to memory by the lanes of a warp, in every state space.
#pragma once

#include <cstddef>

#include "machine/kernel.h"
#include "machine/warp.h"

namespace emulator {

// Where the lanes access memory.
struct Addresses {
  Space space;
  bool strong = false;
  bool non_coherent = false;
  // Whether each lane's bytes go to other lanes, as those of ldmatrix do.
  bool shared_by_warp = false;
  std::array<uint64_t, kWarpSize> of_lane;
};

// The addresses in an instruction's operand, plus an offset.
Addresses addresses_of(const Warp& warp, const Instruction& instruction, int place,
                       uint64_t offset);

// `data` holds `bytes` for each of the 32 lanes, where `bytes` is 1, 2, 4, 8 or 16. Both functions
// throw a Fault for an access that is out of bounds, misaligned, uninitialised or part of a race.
void load(Warp& warp, const Addresses& addresses, Mask lanes, int bytes, void* data);
void store(Warp& warp, const Addresses& addresses, Mask lanes, int bytes, const void* data);

}  // namespace emulator
