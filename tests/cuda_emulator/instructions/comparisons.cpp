// Comparisons and selection.
#include "instructions/decoder.h"
#include "instructions/formats.h"
#include "instructions/lanewise.h"

namespace emulator {
namespace {

// A comparison is the set of outcomes for which it holds.
enum Outcome : uint8_t { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

uint8_t take_comparison(Decoder& decoder) {
  // The names are in the order of their sets, from 1.
  if (const auto index = decoder.take_one_of({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                                              "ltu", "equ", "leu", "gtu", "neu", "geu"})) {
    return *index + 1;
  }
  constexpr uint8_t kUnsigned[] = {kLess, kLess | kEqual, kGreater, kGreater | kEqual};
  return kUnsigned[decoder.require_one_of({"lo", "ls", "hi", "hs"})];
}

template <class T>
void run_comparison(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Lane<T>* first = warp.row<Lane<T>>(instruction.operands[1]);
  const Lane<T>* second = warp.row<Lane<T>>(instruction.operands[2]);
  Mask at_most = 0;
  Mask at_least = 0;
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const T a = from_lane<T>(first[lane]);
    const T b = from_lane<T>(second[lane]);
    at_most |= kLaneBit[lane] & -static_cast<Mask>(a <= b);
    at_least |= kLaneBit[lane] & -static_cast<Mask>(a >= b);
  }
  const auto when = [&](Outcome outcome, Mask mask) {
    return instruction.mode & outcome ? mask : 0;
  };
  warp.set_predicate(instruction.operands[0],
                     when(kLess, at_most & ~at_least) | when(kEqual, at_most & at_least) |
                         when(kGreater, at_least & ~at_most) |
                         when(kUnordered, ~(at_most | at_least)),
                     lanes);
}

// For 16-bit floats and .ftz. `offset` is the position of the half that is compared.
void run_float_comparison(Warp& warp, const Instruction& instruction, Mask lanes) {
  Mask result = 0;
  for_each_lane(lanes, [&](int lane) {
    const auto value = [&](int place) {
      return float_value(warp.operand(instruction, place, lane) >> instruction.offset,
                         instruction.type.element(), instruction.flushes);
    };
    const double a = value(1);
    const double b = value(2);
    const Outcome outcome = a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
    if (instruction.mode & outcome) result |= kLaneBit[lane];
  });
  warp.set_predicate(instruction.operands[0], result, lanes);
}

enum Combination : uint8_t { kAnd, kOr, kXor };

// `offset` is 0, or all ones to invert the first source.
void run_combination(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mask a = warp.predicate(instruction.operands[1]) ^ instruction.offset;
  const Mask b = warp.predicate(instruction.operands[2]);
  const Mask result = instruction.mode == kAnd ? a & b : instruction.mode == kOr ? a | b : a ^ b;
  warp.set_predicate(instruction.operands[0], result, lanes);
}

// Emits the comparison of setp or set into one or two predicates. The second gets the high half's
// result if the type is packed, and the opposite of the first otherwise.
void emit_comparison(Decoder& decoder, Type type, std::span<const Slot> results) {
  Instruction compare{
      .mode = take_comparison(decoder), .flushes = decoder.take("ftz"), .type = type};
  if (type.element() == kBf16) decoder.require_sm_90();
  if (type == kF64) {
    compare.run = run_comparison<double>;
  } else if (type.is_float()) {
    compare.run = type == kF32 && !compare.flushes ? run_comparison<float> : run_float_comparison;
  } else {
    compare.run = for_integer(type, []<class T>(T) -> Handler { return run_comparison<T>; });
  }
  if (!compare.run) decoder.reject();
  compare.operands = {results[0], decoder.source(decoder.operand(1), type),
                      decoder.source(decoder.operand(2), type)};
  const auto combination = decoder.take_one_of({"and", "or", "xor"});
  if (!combination && results.size() == 1) return decoder.emit(compare);

  // The results may be the same registers as the third source, so that is copied first.
  const Slot other = decoder.builder.temporary(kPredicate);
  const Slot given = combination ? decoder.source(decoder.operand(3), kPredicate) : kAlways;
  decoder.emit({.run = run_combination, .mode = kAnd, .operands = {other, given, kAlways}});
  compare.operands[0] = decoder.builder.temporary(kPredicate);
  for (size_t index = 0; index < results.size(); ++index) {
    compare.offset = type.packed ? 16 * index : 0;
    decoder.emit(compare);
    decoder.emit({.run = run_combination,
                  .mode = static_cast<uint8_t>(combination.value_or(kAnd)),
                  .offset = index == 1 && !type.packed ? kAllLanes : 0,
                  .operands = {results[index], compare.operands[0], other}});
  }
}

void decode_setp(Decoder& decoder) {
  std::vector<Slot> results;
  for (const Operand& result : decoder.elements(0)) {
    results.push_back(decoder.destination(result, kPredicate));
  }
  emit_comparison(decoder, decoder.take_type(), results);
}

// `offset` holds the bits that stand for true, and operands 1 and 2 are the halves' predicates.
void run_set(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_lane(lanes, [&](int lane) {
    const bool low = warp.predicate(instruction.operands[1]) & kLaneBit[lane];
    const bool high = warp.predicate(instruction.operands[2]) & kLaneBit[lane];
    warp.row(instruction.operands[0])[lane] =
        instruction.offset & ((low ? 0xffff : 0) | (high ? 0xffff0000 : 0));
  });
}

void decode_set(Decoder& decoder) {
  const Type result = decoder.take_type();
  const Type type = decoder.take_type();
  std::vector<Slot> halves{decoder.builder.temporary(kPredicate)};
  if (type.packed) halves.push_back(decoder.builder.temporary(kPredicate));
  emit_comparison(decoder, type, halves);
  // A float is true as 1.0, and an integer as all ones.
  const uint32_t one = result.is_float() ? float_bits(1, result.element(), {}) : kAllLanes;
  const uint32_t truth = result.packed ? one << 16 | one : one;
  decoder.emit(
      {.run = run_set,
       .offset = truth,
       .operands = {decoder.destination(decoder.operand(0), result), halves[0], halves.back()}});
}

template <class T>
void run_selection(Warp& warp, const Instruction& instruction, Mask lanes) {
  const T* if_true = warp.row<T>(instruction.operands[1]);
  const T* if_false = warp.row<T>(instruction.operands[2]);
  const Mask condition = warp.predicate(instruction.operands[3]);
  alignas(64) T results[kWarpSize];
  for (int lane = 0; lane < kWarpSize; ++lane) {
    const T chosen = condition & kLaneBit[lane] ? ~T{0} : 0;
    results[lane] = (if_true[lane] & chosen) | (if_false[lane] & ~chosen);
  }
  write_lanes(warp.row<T>(instruction.operands[0]), results, lanes);
}

void decode_selp(Decoder& decoder) {
  const Type type = decoder.take_type();
  decoder.emit({.run = type.is_wide() ? run_selection<uint64_t> : run_selection<uint32_t>}, type,
               {type, type, kPredicate});
}

uint64_t select_by_sign(const Instruction& instruction, const Sources& sources) {
  const bool first = instruction.source_type == kF32
                         ? float_value(sources[2], kF32, instruction.flushes) >= 0
                         : static_cast<int32_t>(sources[2]) >= 0;
  return sources[first ? 0 : 1];
}

void decode_slct(Decoder& decoder) {
  const Type type = decoder.take_type();
  const Type condition = decoder.take_type();
  decoder.emit({.flushes = decoder.take("ftz"), .source_type = condition, .scalar = select_by_sign},
               type, {type, type, condition});
}

// `mode` is the index of the test's name in `decode_testp`. PTX counts a zero as normal.
void run_class_test(Warp& warp, const Instruction& instruction, Mask lanes) {
  Mask result = 0;
  for_each_lane(lanes, [&](int lane) {
    const uint64_t bits = warp.operand(instruction, 1, lane);
    const double value = float_value(bits, instruction.type);
    const bool subnormal = value != 0 && float_value(bits, instruction.type, true) == 0;
    const bool tests[] = {std::isfinite(value),
                          std::isinf(value),
                          !std::isnan(value),
                          std::isnan(value),
                          std::isfinite(value) && !subnormal,
                          subnormal};
    if (tests[instruction.mode]) result |= kLaneBit[lane];
  });
  warp.set_predicate(instruction.operands[0], result, lanes);
}

void decode_testp(Decoder& decoder) {
  const uint8_t test =
      decoder.require_one_of({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type type = decoder.take_type();
  decoder.emit({.run = run_class_test, .mode = test, .type = type}, kPredicate, {type});
}

}  // namespace

void add_comparison_opcodes(OpcodeTable& table) {
  table["setp"] = decode_setp;
  table["set"] = decode_set;
  table["selp"] = decode_selp;
  table["slct"] = decode_slct;
  table["testp"] = decode_testp;
}

}  // namespace emulator
