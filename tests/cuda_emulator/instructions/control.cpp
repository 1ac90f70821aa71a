// Branches, calls, barriers and trap.
#include "instructions/decoder.h"
#include "instructions/lanewise.h"
#include "machine/launch.h"

namespace emulator {
namespace {

constexpr uint64_t kBarriersPerBlock = 16;

void emit_jump(Decoder& decoder, std::string_view label) {
  decoder.take("uni");
  decoder.emit({.flow = Flow::kBranch});
  decoder.builder.aim_at(label, decoder.statement.line);
}

void run_trap(Warp& /*warp*/, const Instruction& /*instruction*/, Mask lanes) {
  throw Fault{Fault::Kind::kTrap, "trap", std::countr_zero(lanes)};
}

// Sets a predicate in the lanes whose index is `offset`.
void run_case_test(Warp& warp, const Instruction& instruction, Mask lanes) {
  Mask equal = 0;
  for_each_lane(lanes, [&](int lane) {
    if (warp.row(instruction.operands[1])[lane] == instruction.offset) equal |= kLaneBit[lane];
  });
  warp.set_predicate(instruction.operands[0], equal, lanes);
}

// An indexed branch becomes a test and a branch for each label, and a trap for any other index.
void decode_brx(Decoder& decoder) {
  decoder.require_one_of({"idx"});
  decoder.take("uni");
  const Statement* targets = decoder.builder.find_branch_targets(decoder.operand(1).name);
  if (!targets || decoder.statement.guard) decoder.reject();
  const Slot index = decoder.source(decoder.operand(0), kB32);
  const Slot taken = decoder.builder.temporary(kPredicate);
  uint64_t number = 0;
  for (const Operand& label : targets->operands) {
    decoder.emit({.run = run_case_test, .offset = number++, .operands = {taken, index}});
    decoder.builder.append({.guard = taken, .flow = Flow::kBranch}, decoder.statement);
    decoder.builder.aim_at(label.name, decoder.statement.line);
  }
  decoder.emit({.run = run_trap});
}

void decode_call(Decoder& decoder) {
  decoder.take("uni");
  // The lanes whose guard is false jump over the function's body.
  auto& instructions = decoder.builder.kernel.instructions;
  const size_t skip = instructions.size();
  decoder.emit({.flow = Flow::kBranch});
  instructions[skip].guard_inversion ^= kAllLanes;
  decoder.builder.inline_call(decoder.statement);
  instructions[skip].offset = instructions.size();
}

void decode_ret(Decoder& decoder) {
  if (!decoder.builder.in_entry()) return emit_jump(decoder, kReturnLabel);
  decoder.take("uni");
  decoder.emit({.flow = Flow::kExit});
}

void run_warp_barrier(Warp& warp, const Instruction& /*instruction*/, Mask lanes) {
  warp.launch.now = tick();
  for_each_lane(lanes, [&](int lane) { warp.warp_barriers[lane] = warp.launch.now; });
}

enum BarrierReduction : uint8_t { kCountVotes, kAllVote, kAnyVotes };

void run_barrier_reduction(Warp& warp, const Instruction& instruction, Mask lanes) {
  const int votes = warp.launch.barrier_votes;
  const Slot result = instruction.operands[kBarrierResult];
  if (instruction.mode == kCountVotes) {
    return for_each_lane(lanes, [&](int lane) { warp.row(result)[lane] = votes; });
  }
  const bool holds =
      instruction.mode == kAllVote ? votes == warp.launch.barrier_threads : votes != 0;
  warp.set_predicate(result, holds ? kAllLanes : 0, lanes);
}

void decode_barrier(Decoder& decoder) {
  const bool reduces = decoder.require_one_of({"sync", "red"}) == 1;
  if (decoder.take("warp")) {
    return decoder.emit({.run = run_warp_barrier,
                         .flow = Flow::kCollective,
                         .members = decoder.source(decoder.operand(0), kB32)});
  }
  decoder.take("cta");
  Instruction barrier{.flow = Flow::kBarrier,
                      .aligned = decoder.take("aligned") || decoder.statement.name == "bar"};
  size_t next = 0;
  size_t end = decoder.operand_count();
  if (reduces) {
    barrier.run = run_barrier_reduction;
    barrier.mode = decoder.require_one_of({"popc", "and", "or"});
    barrier.operands[kBarrierResult] =
        decoder.destination(decoder.operand(next++), decoder.take_type());
    barrier.operands[kBarrierVote] = decoder.source(decoder.operand(--end), kPredicate);
  }
  if (decoder.operand(next).value >= kBarriersPerBlock) decoder.reject("no such barrier");
  barrier.operands[kBarrierNumber] = decoder.source(decoder.operand(next++), kB32);
  barrier.operands[kBarrierThreads] =
      next < end ? decoder.source(decoder.operand(next), kB32) : decoder.builder.constant(0, kB32);
  decoder.emit(barrier);
}

}  // namespace

void add_control_opcodes(OpcodeTable& table) {
  table["bra"] = [](Decoder& decoder) { emit_jump(decoder, decoder.operand(0).name); };
  table["brx"] = decode_brx;
  table["call"] = decode_call;
  table["ret"] = decode_ret;
  table["exit"] = [](Decoder& decoder) { decoder.emit({.flow = Flow::kExit}); };
  table["trap"] = [](Decoder& decoder) { decoder.emit({.run = run_trap}); };
  table["bar"] = table["barrier"] = decode_barrier;
  table["nanosleep"] = [](Decoder& decoder) { decoder.take_type(); };
}

}  // namespace emulator
