#include "instructions/lanewise.h"

#include <cfenv>

namespace emulator {
namespace {

template <class T>
void blend(T* __restrict row, const T* __restrict values, Mask lanes) {
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const T chosen = lanes & kLaneBit[lane] ? ~T{0} : 0;
    row[lane] = (values[lane] & chosen) | (row[lane] & ~chosen);
  }
}

}  // namespace

void write_some_lanes(uint32_t* row, const uint32_t* values, Mask lanes) {
  blend(row, values, lanes);
}

void write_some_lanes(uint64_t* row, const uint64_t* values, Mask lanes) {
  blend(row, values, lanes);
}

// The call through a pointer keeps the compiler from moving arithmetic past the change of mode.
void run_scalar_function(Warp& warp, const Instruction& instruction, Mask lanes) {
  constexpr int kHostModes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  const bool directed = instruction.rounding != Rounding::kNearest;
  if (directed) std::fesetround(kHostModes[static_cast<int>(instruction.rounding)]);
  for_each_lane(lanes, [&](int lane) {
    // An operand that the instruction lacks has slot 0, which is as safe to read as any.
    const Sources sources{warp.operand(instruction, 1, lane), warp.operand(instruction, 2, lane),
                          warp.operand(instruction, 3, lane), warp.operand(instruction, 4, lane)};
    warp.set_operand(instruction, 0, lane, instruction.scalar(instruction, sources));
  });
  if (directed) std::fesetround(FE_TONEAREST);
}

}  // namespace emulator
