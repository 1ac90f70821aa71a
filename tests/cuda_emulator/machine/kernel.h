// A decoded kernel: instructions whose handlers and register slots were chosen once, at load time.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/types.h"

namespace emulator {

constexpr int kWarpSize = 32;
// One bit for each lane of a warp.
using Mask = uint32_t;
constexpr Mask kAllLanes = ~Mask{0};

// The offset in bytes of a register in a warp's register file. A predicate is one Mask. A 64-bit
// register is 32 lanes of 64 bits, and any other register is 32 lanes of 32 bits. Constants and
// special registers have slots too, so a handler treats all its operands alike.
using Slot = uint32_t;
constexpr Slot kRowBytes = kWarpSize * sizeof(uint32_t);
// The slot of the predicate that is always true.
constexpr Slot kAlways = 0;
// The slot of the carry flag, which add.cc and its like set.
constexpr Slot kCarry = sizeof(Mask);

class Warp;
struct Instruction;
// Runs an instruction for the lanes of a mask, which is never empty.
using Handler = void (*)(Warp&, const Instruction&, Mask);
// The bits of one lane's source operands.
using Sources = std::array<uint64_t, 4>;
using ScalarFunction = uint64_t (*)(const Instruction&, const Sources&);

enum class Flow : uint8_t {
  kNext,
  // Jumps to `offset`.
  kBranch,
  kExit,
  // Waits for the lanes that the register `members` names, and then runs the handler.
  kCollective,
  // Waits for the block. See BarrierOperand.
  kBarrier,
};

// The places in `Instruction::operands` of a barrier. A thread count of 0 means the whole block.
enum BarrierOperand { kBarrierResult, kBarrierNumber, kBarrierThreads, kBarrierVote };

enum class Rounding : uint8_t { kNearest, kZero, kDown, kUp };

struct Instruction {
  Handler run = nullptr;
  // The instruction runs in the lanes where the predicate `guard`, XOR `guard_inversion`, is set.
  Slot guard = kAlways;
  Mask guard_inversion = 0;
  Flow flow = Flow::kNext;
  Space space = Space::kGeneric;
  Rounding rounding = Rounding::kNearest;
  // A choice that only the handler understands, such as a comparison or a shuffle's direction.
  uint8_t mode = 0;
  // Bit i says that operand i is a 64-bit register.
  uint8_t wide_operands = 0;
  bool flushes : 1 = false;
  bool saturates : 1 = false;
  bool clamps_negatives : 1 = false;
  // A memory access is atomic or volatile.
  bool strong : 1 = false;
  // A load has .nc.
  bool non_coherent : 1 = false;
  // Every thread must reach a barrier through this very instruction.
  bool aligned : 1 = false;
  Type type;
  Type source_type;
  Slot members = 0;
  // A branch's target, or what is added to an address.
  uint64_t offset = 0;
  ScalarFunction scalar = nullptr;
  // mma has the most operands: four of each of D, A and C, and two of B.
  std::array<Slot, 14> operands{};
};

// A special register, such as %tid.y, which has `axis` 1.
struct SpecialRegister {
  enum class Kind {
    kThread,
    kBlockSize,
    kBlock,
    kGridSize,
    kLane,
    kWarp,
    kLanesEqual,
    kLanesBelow,
    kLanesUpTo,
    kLanesAbove,
    kLanesFrom,
    kDynamicSharedBytes,
  };
  Kind kind;
  int axis = 0;
  Slot slot = 0;
};

struct Kernel {
  struct Constant {
    Slot slot;
    bool wide;
    uint64_t value;
  };
  struct Parameter {
    uint64_t offset;
    uint64_t bytes;
  };
  struct Origin {
    int line;
    std::string_view text;
  };

  std::string name;
  std::vector<Instruction> instructions;
  // Where each instruction came from.
  std::vector<Origin> origins;
  std::vector<Constant> constants;
  std::vector<SpecialRegister> special_registers;
  std::vector<Parameter> parameters;
  uint64_t parameter_bytes = 0;
  uint64_t register_bytes = 0;
  uint64_t local_bytes = 0;
  // With the padding that aligns the dynamic shared memory after it.
  uint64_t static_shared_bytes = 0;
  std::vector<uint64_t> most_threads;
  std::vector<uint64_t> required_threads;
  // Fences order accesses in ways that History cannot follow, so global memory goes unchecked.
  bool has_fence = false;
  // A compare-and-swap loop starts with a plain load, so the kernel's loads all count as strong.
  bool has_compare_and_swap = false;
};

}  // namespace emulator
