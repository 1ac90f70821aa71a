// The CPU to generate code for, and how to use its vector registers.
#pragma once

#include <string>

#include "loop/target_info.h"

namespace frit::cpu {

/// Any schedule is correct on any CPU, since LLVM splits or widens generic vectors.
struct Schedule {
  int lanes = 0;  // floats in one vector
  /// A contraction keeps tile_rows times tile_vectors sums in registers.
  int tile_rows = 0;
  int tile_vectors = 0;
};

// 6 rows of 2 vectors fill 12 of AVX2's 16 registers, leaving two for weights and one for a
// broadcast.
inline constexpr Schedule kAvx2Schedule{.lanes = 8, .tile_rows = 6, .tile_vectors = 2};
// 24 of 32 registers. More rows would run out of general registers for their addresses.
inline constexpr Schedule kAvx512Schedule{.lanes = 16, .tile_rows = 12, .tile_vectors = 2};
// 24 of 32 registers, with three for weights.
inline constexpr Schedule kNeonSchedule{.lanes = 4, .tile_rows = 8, .tile_vectors = 3};
// With no fused multiply-add, each product needs a register of its own as well.
inline constexpr Schedule kSseSchedule{.lanes = 4, .tile_rows = 4, .tile_vectors = 2};

struct Machine {
  std::string triple;
  std::string cpu;
  std::string features;  // as LLVM spells them: "+avx2,+fma"
  Schedule schedule;
  /// Whether it has instructions that convert between float16 and float32.
  bool converts_float16 = true;
};

Machine host_machine();

loop::TargetInfo target_info(const Machine& machine);

}  // namespace frit::cpu
