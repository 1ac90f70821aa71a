// atom, red and fences. One lane runs at a time, so a load and a store make an atomic operation.
#include <algorithm>

#include "instructions/decoder.h"
#include "instructions/formats.h"
#include "instructions/lanewise.h"
#include "machine/access.h"

namespace emulator {
namespace {

// In the order of the names in `decode_atomic`.
enum class Atomic { kAnd, kOr, kXor, kCas, kExchange, kAdd, kIncrement, kDecrement, kMin, kMax };
enum AtomicOperand { kOldValue, kAtomicAddress, kAtomicValue, kReplacement };

double atomic_sum(const Instruction& /*instruction*/, double a, double b, double /*unused*/) {
  return a + b;
}

uint64_t updated(const Instruction& instruction, uint64_t old, uint64_t value,
                 uint64_t replacement) {
  const Int128 a = integer_value(old, instruction.type);
  const Int128 b = integer_value(value, instruction.type);
  switch (static_cast<Atomic>(instruction.mode)) {
    case Atomic::kAnd: return a & b;
    case Atomic::kOr: return a | b;
    case Atomic::kXor: return a ^ b;
    case Atomic::kCas: return a == b ? replacement : old;
    case Atomic::kExchange: return b;
    case Atomic::kIncrement: return a >= b ? 0 : a + 1;
    case Atomic::kDecrement: return a == 0 || a > b ? b : a - 1;
    case Atomic::kMin: return std::min(a, b);
    case Atomic::kMax: return std::max(a, b);
    case Atomic::kAdd: break;
  }
  return instruction.type.is_float() ? on_floats<atomic_sum>(instruction, {old, value})
                                     : old + value;
}

void run_atomic(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Addresses addresses = addresses_of(warp, instruction, kAtomicAddress, instruction.offset);
  const int bytes = instruction.type.bytes();
  std::byte data[kWarpSize * sizeof(uint64_t)];
  for_each_lane(lanes, [&](int lane) {
    load(warp, addresses, kLaneBit[lane], bytes, data);
    uint64_t old = 0;
    std::memcpy(&old, data + lane * bytes, bytes);
    const uint64_t value = updated(instruction, old, warp.operand(instruction, kAtomicValue, lane),
                                   warp.operand(instruction, kReplacement, lane));
    std::memcpy(data + lane * bytes, &value, bytes);
    store(warp, addresses, kLaneBit[lane], bytes, data);
    warp.set_operand(instruction, kOldValue, lane, old);
  });
}

void decode_atomic(Decoder& decoder) {
  const uint8_t operation = decoder.require_one_of(
      {"and", "or", "xor", "cas", "exch", "add", "inc", "dec", "min", "max"});
  const Type type = decoder.take_type();
  if (type.element() == kBf16) decoder.require_sm_90();
  if (type.bits < 16 || (type.is_float() && static_cast<Atomic>(operation) != Atomic::kAdd)) {
    decoder.reject();
  }
  Instruction instruction{.run = run_atomic,
                          .space = decoder.take_space(),
                          .mode = operation,
                          .strong = true,
                          .type = type};
  // In global memory, the addition of f32 flushes subnormal numbers.
  instruction.flushes = type == kF32 && instruction.space != Space::kShared;
  decoder.take("noftz");
  decoder.take_ordering();
  decoder.take_cache_hints();
  const bool returns = decoder.statement.name == "atom";
  instruction.offset = decoder.bind_address(instruction, kAtomicAddress, decoder.operand(returns));
  instruction.operands[kOldValue] =
      returns ? decoder.destination(decoder.operand(0), type) : decoder.builder.temporary(type);
  instruction.operands[kAtomicValue] = decoder.source(decoder.operand(returns + 1), type);
  if (static_cast<Atomic>(operation) == Atomic::kCas) {
    instruction.operands[kReplacement] = decoder.source(decoder.operand(3), type);
    decoder.builder.kernel.has_compare_and_swap = true;
  }
  if (type.is_wide()) {
    instruction.wide_operands |= 1 << kOldValue | 1 << kAtomicValue | 1 << kReplacement;
  }
  decoder.emit(instruction);
}

// Accesses happen in program order here, so a fence has nothing to do.
void decode_fence(Decoder& decoder) {
  decoder.take_one_of({"sc", "acq_rel"});
  decoder.require_one_of({"cta", "gl", "gpu", "sys"});
  decoder.builder.kernel.has_fence = true;
}

}  // namespace

void add_atomic_opcodes(OpcodeTable& table) {
  table["atom"] = table["red"] = decode_atomic;
  table["membar"] = table["fence"] = decode_fence;
}

}  // namespace emulator
