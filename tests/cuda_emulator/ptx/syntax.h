// The syntax tree of a PTX module. Its strings are views of the module's text.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "ptx/types.h"

namespace emulator {

// PTX that is malformed, or that the emulator does not know.
struct InvalidPtx : std::runtime_error {
  InvalidPtx(int line, const std::string& reason)
      : std::runtime_error("PTX line " + std::to_string(line) + ": " + reason) {}
};

struct Operand {
  enum class Kind {
    kName,     // `name` or `name+value`
    kInteger,  // `value`
    kSingle,   // `value` holds the bits of a float
    kDouble,   // `value` holds the bits of a double
    kAddress,  // `[name+value]`, where either part may be missing
    kList,     // `{a, b}` or `(a, b)`
    kPair,     // `a|b`
  };
  Kind kind = Kind::kName;
  std::string_view name;
  uint64_t value = 0;
  bool negated = false;
  std::vector<Operand> elements;
};

struct Variable {
  Space space = Space::kRegister;
  Type type;
  std::string_view name;
  // `%r<5>` declares five registers, and has a range of 5. A single name has a range of 0.
  uint64_t range = 0;
  // An array without a size, which is how dynamic shared memory is declared, has 0 elements.
  uint64_t elements = 1;
  uint64_t alignment = 1;
  std::vector<Operand> initial_values;
  int line = 0;

  uint64_t bytes() const { return elements * type.bytes(); }
};

struct Statement {
  enum class Kind { kInstruction, kLabel, kBranchTargets, kVariable, kOpenScope, kCloseScope };
  Kind kind = Kind::kInstruction;
  int line = 0;
  std::string_view text;
  // The opcode without its modifiers, or the label.
  std::string_view name;
  // Without their dots.
  std::vector<std::string_view> modifiers;
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  // The index in `Function::variables` of what a kVariable statement declares.
  size_t variable = 0;
};

struct Function {
  std::string_view name;
  bool is_entry = false;
  int line = 0;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  std::vector<Variable> variables;
  std::vector<Statement> body;
  // The operands of .maxntid and .reqntid; empty without the directive.
  std::vector<uint64_t> most_threads;
  std::vector<uint64_t> required_threads;
};

struct ModuleSyntax {
  // 70 for `.version 7.0`.
  int version = 0;
  // 80 for `.target sm_80`.
  int target = 0;
  std::vector<Variable> variables;
  // Only the functions that have a body.
  std::vector<Function> functions;
};

// Throws InvalidPtx. The text must outlive the result.
ModuleSyntax parse_module(std::string_view text);

}  // namespace emulator
