#include "machine/warp.h"

#include <algorithm>

#include "machine/launch.h"

namespace emulator {
namespace {

// A turn ends after this many backward branches, so that a warp that spins lets others run.
constexpr int kLoopsPerTurn = 4096;

// The statement on one line, with single spaces.
std::string condensed(std::string_view text) {
  std::string line;
  for (const char character : text) {
    const bool space = character == ' ' || character == '\t' || character == '\n';
    if (!space || !line.ends_with(' ')) line += space ? ' ' : character;
  }
  return line;
}

}  // namespace

void Warp::start() {
  paths.assign(1, {0, present});
  barrier = launch.block_start;
}

// The path that is furthest behind runs first, which brings lanes together again wherever the code
// is laid out in order. Elsewhere they come together at the next instruction that needs them all.
bool Warp::take_turn() {
  // After a turn that ran out, another path goes first, in case the first one spins on its work.
  size_t first = loops_left_ < 0 && !paths.empty() ? ++long_turns_ % paths.size() : 0;
  for (loops_left_ = kLoopsPerTurn; loops_left_ >= 0; first = 0) {
    const auto can_run = [](const Path& path) { return !path.waiting; };
    auto next = std::find_if(paths.begin() + first, paths.end(), can_run);
    if (next == paths.end()) next = std::find_if(paths.begin(), paths.end(), can_run);
    if (next == paths.end()) return false;
    const Path path = *next;
    paths.erase(next);
    follow(path);
  }
  return true;
}

// Keeps the paths in order of position. Lanes that join a waiting path make it try again.
void Warp::add_path(Path path) {
  if (path.lanes == 0) return;
  const auto place = std::ranges::lower_bound(paths, path.position, {}, &Path::position);
  if (place != paths.end() && place->position == path.position) {
    *place = {path.position, path.lanes | place->lanes};
  } else {
    paths.insert(place, path);
  }
}

// Runs one path until its lanes part, wait, exit or meet another path.
void Warp::follow(Path path) {
  const Instruction* const code = launch.kernel.instructions.data();
  const auto ahead = std::ranges::upper_bound(paths, path.position, {}, &Path::position);
  const Instruction* const meeting = ahead == paths.end() ? nullptr : code + ahead->position;
  const Instruction* instruction = code + path.position;
  uint64_t executed = 0;
  try {
    while (instruction != meeting) {
      ++executed;
      const Mask lanes =
          path.lanes & (predicate(instruction->guard) ^ instruction->guard_inversion);
      if (lanes == 0) {
        ++instruction;
      } else if (instruction->flow == Flow::kNext) [[likely]] {
        instruction->run(*this, *instruction, lanes);
        ++instruction;
      } else if (const uint32_t position = instruction - code; instruction->flow == Flow::kBranch) {
        const auto target = static_cast<uint32_t>(instruction->offset);
        if (target <= position) --loops_left_;
        if (lanes == path.lanes && paths.empty() && loops_left_ >= 0) {
          instruction = code + target;
          continue;
        }
        add_path({target, lanes});
        path.lanes &= ~lanes;
        ++instruction;
        break;
      } else {
        const bool passed = arrive(*instruction, position, lanes);
        ++instruction;
        if (passed) continue;
        path.lanes &= ~lanes;
        break;
      }
    }
  } catch (Fault& fault) {
    fail(std::move(fault), instruction - code);
  }
  launch.instructions_run += executed;
  add_path({static_cast<uint32_t>(instruction - code), path.lanes});
}

// Handles an exit, a barrier or a collective instruction. Returns whether the lanes go on.
bool Warp::arrive(const Instruction& instruction, uint32_t position, Mask lanes) {
  if (instruction.flow == Flow::kExit) return false;
  if (instruction.flow == Flow::kCollective && (members(instruction, lanes) & ~lanes) == 0) {
    instruction.run(*this, instruction, lanes);
    return true;
  }
  add_path({position, lanes, true});
  return false;
}

Mask Warp::members(const Instruction& instruction, Mask lanes) const {
  const Mask* masks = row(instruction.members);
  Mask needed = 0;
  Mask outsiders = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const Mask own = lanes & Mask{1} << lane;
    needed |= own ? masks[lane] : 0;
    outsiders |= own & ~masks[lane];
  }
  if (outsiders != 0) {
    const int lane = std::countr_zero(outsiders);
    throw Fault{.message = "the lane is not in its own mask " + hexadecimal(masks[lane]),
                .lane = lane};
  }
  return instruction.aligned ? needed : needed & present;
}

void Warp::fail(Fault fault, uint32_t position) const {
  const Kernel::Origin& origin = launch.kernel.origins[position];
  fault.message += "; " + launch.describe_thread(index * kWarpSize + fault.lane) + ", PTX line " +
                   std::to_string(origin.line) + ": " + condensed(origin.text);
  throw std::move(fault);
}

}  // namespace emulator
