// A warp: 32 lanes that run each instruction together, and part at branches on which they differ.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <vector>

#include "machine/fault.h"
#include "machine/history.h"
#include "machine/kernel.h"

namespace emulator {

class Launch;

template <class Visit>
[[gnu::always_inline]] inline void for_each_lane(Mask lanes, Visit visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

class Warp {
 public:
  // Lanes that are at the same instruction.
  struct Path {
    uint32_t position;
    Mask lanes;
    bool waiting = false;
  };
  // A cp.async that its lane has not waited for.
  struct AsyncCopy {
    uint32_t address;
    uint32_t group;
    uint8_t bytes;
    uint8_t lane;
  };

  Warp(Launch& owner, int number, Mask lanes, std::byte* registers)
      : launch(owner), index(number), present(lanes), registers_(registers) {}

  // T is uint32_t or uint64_t, as the register's width has it.
  template <class T = uint32_t>
  T* row(Slot slot) const {
    return reinterpret_cast<T*>(registers_ + slot);
  }
  Mask& predicate(Slot slot) const { return *row<Mask>(slot); }
  void set_predicate(Slot slot, Mask value, Mask lanes) const {
    predicate(slot) = (predicate(slot) & ~lanes) | (value & lanes);
  }
  uint64_t operand(const Instruction& instruction, int place, int lane) const {
    const Slot slot = instruction.operands[place];
    return instruction.wide_operands >> place & 1 ? row<uint64_t>(slot)[lane] : row(slot)[lane];
  }
  void set_operand(const Instruction& instruction, int place, int lane, uint64_t value) const {
    if (instruction.wide_operands >> place & 1) {
      row<uint64_t>(instruction.operands[place])[lane] = value;
    } else {
      row(instruction.operands[place])[lane] = static_cast<uint32_t>(value);
    }
  }

  // Puts all lanes at the first instruction.
  void start();
  // Runs until every lane has exited or waits, or the turn is over. Returns whether lanes could
  // still run. Throws a Fault.
  bool take_turn();
  // Throws the fault, with the instruction and the thread in its message.
  [[noreturn]] void fail(Fault fault, uint32_t position) const;
  // The lanes that a collective instruction needs, when `lanes` execute it.
  Mask members(const Instruction& instruction, Mask lanes) const;

  Launch& launch;
  const int index;
  // The lanes that exist, which are fewer than 32 in the last warp of some blocks.
  const Mask present;
  std::vector<Path> paths;
  Stamp barrier = 0;
  std::array<Stamp, kWarpSize> warp_barriers{};
  std::vector<AsyncCopy> async_copies;
  std::array<uint32_t, kWarpSize> committed_groups{};

 private:
  void add_path(Path path);
  void follow(Path path);
  bool arrive(const Instruction& instruction, uint32_t position, Mask lanes);

  std::byte* registers_;
  int loops_left_ = 0;
  size_t long_turns_ = 0;
};

}  // namespace emulator
