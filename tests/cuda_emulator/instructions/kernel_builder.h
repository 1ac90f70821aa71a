// Turns an entry and the functions that it calls into one list of instructions. It resolves names,
// gives out register slots, and lays out the parameter, shared and local spaces.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <unordered_map>

#include "instructions/module.h"
#include "machine/kernel.h"
#include "ptx/syntax.h"

namespace emulator {

Kernel build_kernel(const ModuleSyntax& syntax, const Module& module, const Function& entry);

// The bits of a number, as an operand of this type.
uint64_t bits_of_literal(const Operand& literal, Type type);

class KernelBuilder {
 public:
  struct Register {
    Slot slot;
    Type type;
  };
  struct Symbol {
    Space space;
    uint64_t address;
  };

  // Dynamic shared memory will start at `dynamic_shared_address`.
  KernelBuilder(const ModuleSyntax& syntax, const Module& module, uint64_t dynamic_shared_address)
      : syntax_(syntax), module_(module), dynamic_shared_address_(dynamic_shared_address) {}

  Kernel build(const Function& entry);
  bool uses_dynamic_shared() const { return dynamic_shared_alignment_ != 0; }

  std::optional<Register> find_register(std::string_view name);
  std::optional<Symbol> find_symbol(std::string_view name);
  // The slot of a register that always holds this value.
  Slot constant(uint64_t value, Type type);
  // A register that is free until the next statement.
  Slot temporary(Type type);

  void append(const Instruction& instruction, const Statement& origin);
  // Makes the last instruction a branch to the label, which may not have been seen yet.
  void aim_at(std::string_view label, int line);
  // The labels of a .branchtargets list, or null.
  const Statement* find_branch_targets(std::string_view name) const;
  // Appends a copy of the function's body, in which its parameters are the caller's variables.
  void inline_call(const Statement& call);
  int target() const { return syntax_.target; }
  bool in_entry() const { return callers_.size() == 1; }

  Kernel kernel;

 private:
  struct Jump {
    size_t instruction;
    std::string_view label;
    int line;
  };
  struct Scope {
    std::unordered_map<std::string_view, const Variable*> variables;
    // By the prefix that the numbered registers share.
    std::unordered_map<std::string_view, const Variable*> ranges;
    std::unordered_map<std::string_view, size_t> labels;
    std::unordered_map<std::string_view, const Statement*> branch_targets;
    std::vector<Jump> jumps;
  };
  struct Temporaries {
    std::vector<Slot> slots;
    size_t used = 0;
  };

  void add_body(const Function& function);
  void close_scope();
  // The declaration of a name, and the name's number if the declaration is of a range.
  std::pair<const Variable*, uint64_t> find_declaration(std::string_view name) const;
  std::optional<Register> special_register(std::string_view name);
  Symbol place(const Variable& variable);
  Slot new_slot(Type type);

  const ModuleSyntax& syntax_;
  const Module& module_;
  uint64_t dynamic_shared_address_;
  uint64_t dynamic_shared_alignment_ = 0;
  std::deque<Scope> scopes_;
  std::vector<const Function*> callers_;
  // Every copy of an inlined function uses the same slots and addresses, as none is recursive.
  std::map<std::pair<const Variable*, uint64_t>, Slot> slots_;
  std::map<const Variable*, Symbol> symbols_;
  std::map<std::pair<uint64_t, bool>, Slot> constants_;
  // Of predicates, 32-bit and 64-bit registers.
  std::array<Temporaries, 3> temporaries_;
  Slot next_predicate_ = kCarry + sizeof(Mask);
};

// The label that `ret` jumps to in an inlined function. No label of PTX can have this name.
constexpr std::string_view kReturnLabel = "(return)";

}  // namespace emulator
