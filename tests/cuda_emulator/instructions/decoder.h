// Decodes one statement. The function for its opcode takes the modifiers that it understands and
// emits instructions. A modifier that is left over makes the statement invalid.
#pragma once

#include <initializer_list>
#include <optional>
#include <span>

#include "instructions/kernel_builder.h"

namespace emulator {

class Decoder {
 public:
  Decoder(KernelBuilder& owner, const Statement& source)
      : builder(owner), statement(source), modifiers_(source.modifiers) {}

  void decode();
  [[noreturn]] void reject(const std::string& reason = "unknown form of instruction") const;

  // Rejects the statement if the module's .target is below sm_90.
  void require_sm_90() const;

  bool has(std::string_view modifier) const;
  bool take(std::string_view modifier);
  // Takes the first of the statement's modifiers that is a choice, and returns the choice's index.
  std::optional<int> take_one_of(std::initializer_list<std::string_view> choices);
  int require_one_of(std::initializer_list<std::string_view> choices);
  Type take_type();
  // The type that `take_type` would return.
  Type peek_type() const;
  Space take_space();
  std::optional<Rounding> take_rounding();
  // Takes the modifiers about memory order and scope. Returns whether they make an access strong.
  bool take_ordering();
  void take_cache_hints();

  const Operand& operand(size_t index) const;
  size_t operand_count() const { return statement.operands.size(); }
  // The elements of `{a, b}` or `a|b`, or the operand alone.
  std::span<const Operand> elements(size_t index) const;
  std::span<const Operand> elements(size_t index, size_t count) const;

  // The slot from which a handler reads the operand as this type.
  Slot source(const Operand& operand, Type type);
  // The slot to which a handler writes a result of this type.
  Slot destination(const Operand& operand, Type type);
  // Puts the base of `[name+offset]` at a place among the instruction's operands, and returns the
  // offset. The instruction's space must be set, and a symbol may change it.
  uint64_t bind_address(Instruction& instruction, int place, const Operand& address);

  // Appends the instruction, under the statement's guard.
  void emit(Instruction instruction);
  // Appends an instruction whose operands are the statement's, in order: a result, then sources.
  void emit(Instruction instruction, Type result, std::initializer_list<Type> sources);

  KernelBuilder& builder;
  const Statement& statement;

 private:
  KernelBuilder::Register checked_register(const Operand& operand, Type type);

  std::vector<std::string_view> modifiers_;
  Slot guard_ = kAlways;
  // Widens narrow results into 64-bit registers, after the statement's other instructions.
  std::vector<Instruction> extensions_;
};

using DecodeFunction = void (*)(Decoder&);
using OpcodeTable = std::unordered_map<std::string_view, DecodeFunction>;

// Each of these is in the file that implements its instructions.
void add_arithmetic_opcodes(OpcodeTable& table);
void add_approximate_opcodes(OpcodeTable& table);
void add_atomic_opcodes(OpcodeTable& table);
void add_bit_opcodes(OpcodeTable& table);
void add_collective_opcodes(OpcodeTable& table);
void add_comparison_opcodes(OpcodeTable& table);
void add_control_opcodes(OpcodeTable& table);
void add_conversion_opcodes(OpcodeTable& table);
void add_load_and_store_opcodes(OpcodeTable& table);
void add_matrix_opcodes(OpcodeTable& table);
void add_move_opcodes(OpcodeTable& table);

// Decodes add, sub, mul, mad, fma, div, min, max, neg, abs, rcp or sqrt of a floating-point type.
void decode_float_arithmetic(Decoder& decoder);
// Decodes an instruction whose result the documents only bound.
void decode_approximation(Decoder& decoder);

}  // namespace emulator
