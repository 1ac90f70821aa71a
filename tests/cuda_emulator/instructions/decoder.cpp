#include "instructions/decoder.h"

#include <algorithm>

#include "instructions/lanewise.h"

namespace emulator {
namespace {

const OpcodeTable& opcode_table() {
  // Never destroyed, since a program may load modules while it exits.
  static const OpcodeTable* const kTable = [] {
    auto* table = new OpcodeTable;
    for (const auto add : {add_arithmetic_opcodes, add_approximate_opcodes, add_atomic_opcodes,
                           add_bit_opcodes, add_collective_opcodes, add_comparison_opcodes,
                           add_control_opcodes, add_conversion_opcodes, add_load_and_store_opcodes,
                           add_matrix_opcodes, add_move_opcodes}) {
      add(*table);
    }
    return table;
  }();
  return *kTable;
}

void invert_predicate(Warp& warp, const Instruction& instruction, Mask lanes) {
  warp.set_predicate(instruction.operands[0], ~warp.predicate(instruction.operands[1]), lanes);
}

}  // namespace

void Decoder::decode() {
  const auto opcode = opcode_table().find(statement.name);
  if (opcode == opcode_table().end()) reject("unknown instruction");
  if (statement.guard) guard_ = checked_register(*statement.guard, kPredicate).slot;
  opcode->second(*this);
  if (!modifiers_.empty()) reject("unknown modifier ." + std::string(modifiers_.front()));
  for (const Instruction& extension : extensions_) emit(extension);
}

void Decoder::reject(const std::string& reason) const {
  throw InvalidPtx(statement.line, reason + ": " + std::string(statement.text));
}

void Decoder::require_sm_90() const {
  if (builder.target() < 90) reject("the instruction needs sm_90");
}

bool Decoder::has(std::string_view modifier) const {
  return std::ranges::count(modifiers_, modifier) != 0;
}

bool Decoder::take(std::string_view modifier) { return take_one_of({modifier}).has_value(); }

std::optional<int> Decoder::take_one_of(std::initializer_list<std::string_view> choices) {
  const auto modifier = std::ranges::find_first_of(modifiers_, choices);
  if (modifier == modifiers_.end()) return std::nullopt;
  const int index = std::ranges::find(choices, *modifier) - choices.begin();
  modifiers_.erase(modifier);
  return index;
}

int Decoder::require_one_of(std::initializer_list<std::string_view> choices) {
  const auto index = take_one_of(choices);
  if (!index) reject();
  return *index;
}

Type Decoder::peek_type() const {
  for (const std::string_view modifier : modifiers_) {
    if (const auto type = type_named(modifier)) return *type;
  }
  reject("missing or unknown type");
}

Type Decoder::take_type() {
  const Type type = peek_type();
  modifiers_.erase(std::ranges::find(modifiers_, std::optional(type), type_named));
  return type;
}

Space Decoder::take_space() {
  for (const std::string_view modifier : modifiers_) {
    if (const auto space = space_named(modifier)) {
      take(modifier);
      return *space;
    }
  }
  return Space::kGeneric;
}

std::optional<Rounding> Decoder::take_rounding() {
  const auto index = take_one_of({"rn", "rz", "rm", "rp"});
  return index ? std::optional(static_cast<Rounding>(*index)) : std::nullopt;
}

bool Decoder::take_ordering() {
  take_one_of({"cta", "gpu", "sys"});
  take("weak");
  if (take_one_of({"acquire", "release", "acq_rel"})) return builder.kernel.has_fence = true;
  return take_one_of({"volatile", "relaxed"}).has_value();
}

void Decoder::take_cache_hints() {
  take_one_of({"ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  std::erase_if(modifiers_, [](std::string_view modifier) {
    return modifier.starts_with("L1::") || modifier.starts_with("L2::");
  });
}

const Operand& Decoder::operand(size_t index) const {
  if (index >= operand_count()) reject("too few operands");
  return statement.operands[index];
}

std::span<const Operand> Decoder::elements(size_t index) const {
  const Operand& whole = operand(index);
  return whole.elements.empty() ? std::span(&whole, 1) : std::span(whole.elements);
}

std::span<const Operand> Decoder::elements(size_t index, size_t count) const {
  if (elements(index).size() != count) reject("a vector has the wrong number of elements");
  return elements(index);
}

KernelBuilder::Register Decoder::checked_register(const Operand& operand, Type type) {
  const auto found =
      operand.kind == Operand::Kind::kName ? builder.find_register(operand.name) : std::nullopt;
  if (!found) reject("'" + std::string(operand.name) + "' is not a register");
  if (found->type.is_predicate() != type.is_predicate() || found->type.bits < type.bits) {
    reject("register " + std::string(operand.name) + " has the wrong type");
  }
  return *found;
}

Slot Decoder::source(const Operand& operand, Type type) {
  using enum Operand::Kind;
  if (operand.kind == kInteger || operand.kind == kSingle || operand.kind == kDouble) {
    return builder.constant(bits_of_literal(operand, type), type);
  }
  if (operand.kind == kName && !operand.name.starts_with('%')) {
    if (const auto symbol = builder.find_symbol(operand.name)) {
      return builder.constant(symbol->address + operand.value, type);
    }
  }
  const auto [slot, declared] = checked_register(operand, type);
  if (operand.value != 0 || (operand.negated && !type.is_predicate())) reject();
  if (!operand.negated && declared.is_wide() == type.is_wide()) return slot;
  const Slot converted = builder.temporary(type);
  emit({.run = operand.negated ? invert_predicate : lanewise<uint32_t, uint64_t>(Identity()),
        .operands = {converted, slot}});
  return converted;
}

Slot Decoder::destination(const Operand& operand, Type type) {
  if (operand.name == "_") return builder.temporary(type);
  const auto [slot, declared] = checked_register(operand, type);
  if (declared.is_wide() == type.is_wide()) return slot;
  const Slot narrow = builder.temporary(type);
  extensions_.push_back({.run = type.is_signed() ? lanewise<int64_t, int32_t>(Identity())
                                                 : lanewise<uint64_t, uint32_t>(Identity()),
                         .operands = {slot, narrow}});
  return narrow;
}

uint64_t Decoder::bind_address(Instruction& instruction, int place, const Operand& address) {
  if (address.kind != Operand::Kind::kAddress) reject("expected an address");
  uint64_t base = 0;
  if (const auto symbol = builder.find_symbol(address.name)) {
    instruction.space = symbol->space;
    base = symbol->address;
  } else if (!address.name.empty()) {
    const auto [slot, type] = checked_register({.name = address.name}, kB32);
    if (instruction.space == Space::kParameter && !builder.in_entry()) {
      instruction.space = Space::kLocal;
    }
    instruction.operands[place] = slot;
    instruction.wide_operands |= type.is_wide() << place;
    return address.value;
  }
  instruction.operands[place] = builder.constant(0, kB64);
  instruction.wide_operands |= 1 << place;
  return base + address.value;
}

void Decoder::emit(Instruction instruction) {
  instruction.guard = guard_;
  instruction.guard_inversion = statement.guard && statement.guard->negated ? kAllLanes : 0;
  builder.append(instruction, statement);
}

void Decoder::emit(Instruction instruction, Type result, std::initializer_list<Type> sources) {
  if (operand_count() != sources.size() + 1) reject("wrong number of operands");
  if (instruction.scalar) instruction.run = run_scalar_function;
  if (!instruction.run) reject();
  instruction.operands[0] = destination(operand(0), result);
  instruction.wide_operands = result.is_wide();
  int place = 1;
  for (const Type type : sources) {
    instruction.operands[place] = source(operand(place), type);
    instruction.wide_operands |= type.is_wide() << place++;
  }
  emit(instruction);
}

}  // namespace emulator
