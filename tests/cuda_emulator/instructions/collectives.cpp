// The instructions through which the lanes of a warp exchange values: shfl, vote, match and redux.
#include <algorithm>

#include "instructions/decoder.h"
#include "instructions/lanewise.h"

namespace emulator {
namespace {

// What a shuffle reads from a lane that takes no part. As a float it is a NaN.
constexpr uint32_t kUndefinedValue = 0xffc0dead;

enum ShuffleMode : uint8_t { kUp, kDown, kButterfly, kIndex };
enum ShuffleOperand { kShuffled, kShuffleValue, kShuffleLane, kShuffleBounds, kShuffleInRange };

// Follows the pseudocode in the PTX documents.
void run_shuffle(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto& slots = instruction.operands;
  uint32_t results[kWarpSize];
  Mask in_range = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const int given = warp.row(slots[kShuffleLane])[lane] & 31;
    const int clamp = warp.row(slots[kShuffleBounds])[lane] & 31;
    const int segment = warp.row(slots[kShuffleBounds])[lane] >> 8 & 31;
    const int bound = (lane & segment) | (clamp & ~segment);
    const int candidates[] = {lane - given, lane + given, lane ^ given,
                              (lane & segment) | (given & ~segment)};
    const int candidate = candidates[instruction.mode];
    const bool valid = instruction.mode == kUp ? candidate >= bound : candidate <= bound;
    const int source = valid ? candidate : lane;
    const bool takes_part = lanes & warp.row(instruction.members)[lane] & kLaneBit[source];
    results[lane] = takes_part ? warp.row(slots[kShuffleValue])[source] : kUndefinedValue;
    in_range |= valid ? kLaneBit[lane] : 0;
  }
  write_lanes(warp.row(slots[kShuffled]), results, lanes);
  warp.set_predicate(slots[kShuffleInRange], in_range, lanes);
}

// Emits a collective instruction, whose last operand is the mask of its lanes.
void emit_collective(Decoder& decoder, Instruction instruction) {
  decoder.require_one_of({"sync"});
  instruction.flow = Flow::kCollective;
  instruction.members = decoder.source(decoder.operand(decoder.operand_count() - 1), kB32);
  decoder.emit(instruction);
}

// The predicate of a result `d|p`, or a temporary if there is only `d`.
Slot optional_predicate(Decoder& decoder) {
  const auto results = decoder.elements(0);
  return results.size() == 2 ? decoder.destination(results[1], kPredicate)
                             : decoder.builder.temporary(kPredicate);
}

void decode_shfl(Decoder& decoder) {
  const uint8_t mode = decoder.require_one_of({"up", "down", "bfly", "idx"});
  decoder.require_one_of({"b32"});
  emit_collective(decoder, {.run = run_shuffle,
                            .mode = mode,
                            .operands = {decoder.destination(decoder.elements(0)[0], kB32),
                                         decoder.source(decoder.operand(1), kB32),
                                         decoder.source(decoder.operand(2), kB32),
                                         decoder.source(decoder.operand(3), kB32),
                                         optional_predicate(decoder)}});
}

enum VoteMode : uint8_t { kAll, kAny, kUniform, kBallot };

void run_vote(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mask votes = warp.predicate(instruction.operands[1]);
  for_each_lane(lanes, [&](int lane) {
    const Mask voters = warp.row(instruction.members)[lane] & lanes;
    const Mask ballot = votes & voters;
    if (instruction.mode == kBallot) return warp.set_operand(instruction, 0, lane, ballot);
    const bool outcomes[] = {ballot == voters, ballot != 0, ballot == voters || ballot == 0};
    warp.set_predicate(instruction.operands[0], outcomes[instruction.mode] ? kAllLanes : 0,
                       kLaneBit[lane]);
  });
}

void decode_vote(Decoder& decoder) {
  const uint8_t mode = decoder.require_one_of({"all", "any", "uni", "ballot"});
  emit_collective(decoder,
                  {.run = run_vote,
                   .mode = mode,
                   .operands = {decoder.destination(decoder.operand(0), decoder.take_type()),
                                decoder.source(decoder.operand(1), kPredicate)}});
}

void run_match(Warp& warp, const Instruction& instruction, Mask lanes) {
  uint32_t results[kWarpSize] = {};
  Mask unanimous = 0;
  for_each_lane(lanes, [&](int lane) {
    const Mask group = warp.row(instruction.members)[lane] & lanes;
    for_each_lane(group, [&](int other) {
      if (warp.operand(instruction, 1, other) != warp.operand(instruction, 1, lane)) return;
      results[lane] |= kLaneBit[other];
    });
    if (results[lane] == group) {
      unanimous |= kLaneBit[lane];
    } else if (instruction.mode == kAll) {
      results[lane] = 0;
    }
  });
  write_lanes(warp.row(instruction.operands[0]), results, lanes);
  warp.set_predicate(instruction.operands[2], unanimous, lanes);
}

void decode_match(Decoder& decoder) {
  const uint8_t mode = decoder.require_one_of({"all", "any"});
  const Type type = decoder.take_type();
  emit_collective(decoder, {.run = run_match,
                            .mode = mode,
                            .wide_operands = static_cast<uint8_t>(type.is_wide() << 1),
                            .operands = {decoder.destination(decoder.elements(0)[0], kB32),
                                         decoder.source(decoder.operand(1), type),
                                         optional_predicate(decoder)}});
}

// `mode` is the index of the operation's name in `decode_redux`.
void run_reduction(Warp& warp, const Instruction& instruction, Mask lanes) {
  const auto value = [&](int lane) -> int64_t {
    return extended(warp.row(instruction.operands[1])[lane], instruction.type);
  };
  uint32_t results[kWarpSize] = {};
  for_each_lane(lanes, [&](int lane) {
    int64_t a = value(lane);
    for_each_lane(warp.row(instruction.members)[lane] & lanes & ~kLaneBit[lane], [&](int other) {
      const int64_t b = value(other);
      const int64_t outcomes[] = {a + b, std::min(a, b), std::max(a, b), a & b, a | b, a ^ b};
      a = outcomes[instruction.mode];
    });
    results[lane] = a;
  });
  write_lanes(warp.row(instruction.operands[0]), results, lanes);
}

void decode_redux(Decoder& decoder) {
  const uint8_t mode = decoder.require_one_of({"add", "min", "max", "and", "or", "xor"});
  const Type type = decoder.take_type();
  if (type.is_float() || type.bits != 32) decoder.reject();
  emit_collective(decoder, {.run = run_reduction,
                            .mode = mode,
                            .type = type,
                            .operands = {decoder.destination(decoder.operand(0), type),
                                         decoder.source(decoder.operand(1), type)}});
}

void run_active_mask(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_lane(lanes, [&](int lane) { warp.row(instruction.operands[0])[lane] = lanes; });
}

}  // namespace

void add_collective_opcodes(OpcodeTable& table) {
  table["shfl"] = decode_shfl;
  table["vote"] = decode_vote;
  table["match"] = decode_match;
  table["redux"] = decode_redux;
  table["activemask"] = [](Decoder& decoder) {
    decoder.emit({.run = run_active_mask}, decoder.take_type(), {});
  };
}

}  // namespace emulator
