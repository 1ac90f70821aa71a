// When none of a block's lanes can run, the block releases a barrier or reports why it cannot.
//
// Hardware counts a thread that has exited as having arrived. The emulator does not, since CUDA C++
// and LLVM both leave a barrier that only some threads reach undefined.
#include <algorithm>

#include "machine/launch.h"

namespace emulator {
namespace {

uint32_t barrier_operand(const Warp& warp, BarrierOperand place) {
  const Warp::Path& path = warp.paths.front();
  const Instruction& barrier = warp.launch.kernel.instructions[path.position];
  return warp.row(barrier.operands[place])[std::countr_zero(path.lanes)];
}

[[noreturn]] void fail_at(const Warp& warp, const Warp::Path& path, const std::string& message) {
  warp.fail({.message = message, .lane = std::countr_zero(path.lanes)}, path.position);
}

[[noreturn]] void fail_divergent(const Warp& waiting, const Warp& other, Mask lanes,
                                 const std::string& what) {
  const int thread = other.index * kWarpSize + std::countr_zero(lanes);
  fail_at(waiting, waiting.paths.front(),
          "divergent barrier: thread " + std::to_string(thread) + " " + what);
}

// Checks that all lanes of `warp` wait at the barrier at which `leader` waits.
void check_same_barrier(const Warp& leader, const Warp& warp) {
  const Kernel& kernel = leader.launch.kernel;
  const uint32_t position = leader.paths.front().position;
  Mask exited = warp.present;
  for (const Warp::Path& path : warp.paths) {
    exited &= ~path.lanes;
    // A barrier with a thread count joins warps that run different code.
    const bool may_differ = !kernel.instructions[position].aligned ||
                            (&warp != &leader && barrier_operand(leader, kBarrierThreads) != 0);
    if (barrier_operand(warp, kBarrierNumber) != barrier_operand(leader, kBarrierNumber) ||
        (path.position != position && !may_differ)) {
      fail_divergent(leader, warp, path.lanes,
                     "waits at line " + std::to_string(kernel.origins[path.position].line));
    }
  }
  if (exited != 0) fail_divergent(leader, warp, exited, "has exited");
}

}  // namespace

bool Launch::release_barrier() {
  const Warp* stuck = nullptr;
  for (const Warp& warp : warps_) check_waiting_lanes(warp);
  for (const Warp& warp : warps_) {
    if (warp.paths.empty()) continue;
    if (release_if_complete(warp)) return true;
    stuck = &warp;
  }
  if (stuck) fail_at(*stuck, stuck->paths.front(), "divergent barrier: too few threads arrive");
  return false;
}

void Launch::check_waiting_lanes(const Warp& warp) const {
  for (const Warp::Path& path : warp.paths) {
    const Instruction& instruction = kernel.instructions[path.position];
    if (instruction.flow != Flow::kCollective) continue;
    const Mask missing = warp.members(instruction, path.lanes) & ~path.lanes;
    fail_at(warp, path, "lanes " + hexadecimal(missing) + " of the mask never arrive");
  }
}

bool Launch::release_if_complete(const Warp& leader) {
  const uint32_t number = barrier_operand(leader, kBarrierNumber);
  const uint32_t threads = barrier_operand(leader, kBarrierThreads);
  // A block has at most 32 warps, so a Mask can name those that take part.
  Mask arrived = 0;
  for (const Warp& warp : warps_) {
    if (threads != 0 && (warp.paths.empty() || barrier_operand(warp, kBarrierNumber) != number)) {
      continue;
    }
    check_same_barrier(leader, warp);
    arrived |= Mask{1} << warp.index;
  }
  if (static_cast<uint32_t>(std::popcount(arrived) * kWarpSize) < threads) return false;

  now = tick();
  barrier_threads = barrier_votes = 0;
  for_each_lane(arrived, [&](int index) {
    for (const Warp::Path& path : warps_[index].paths) {
      const Slot vote = kernel.instructions[path.position].operands[kBarrierVote];
      barrier_threads += std::popcount(path.lanes);
      barrier_votes += std::popcount(path.lanes & warps_[index].predicate(vote));
    }
  });
  for_each_lane(arrived, [&](int index) {
    Warp& warp = warps_[index];
    warp.barrier = now;
    for (Warp::Path& path : warp.paths) {
      const Instruction& barrier = kernel.instructions[path.position];
      if (barrier.run) barrier.run(warp, barrier, path.lanes);
      path = {path.position + 1, path.lanes};
    }
  });
  return true;
}

}  // namespace emulator
