#include "instructions/kernel_builder.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <utility>

#include "instructions/decoder.h"
#include "machine/launch.h"

namespace emulator {
namespace {

// CUDA 12.1 raised this limit, but only for newer drivers and PTX.
constexpr uint64_t kMostParameterBytes = 4096;
constexpr uint64_t kMostLocalBytes = 512 << 10;

std::optional<SpecialRegister> special_register_named(std::string_view name) {
  using enum SpecialRegister::Kind;
  static constexpr std::pair<std::string_view, SpecialRegister::Kind> kNames[] = {
      {"%tid", kThread},
      {"%ntid", kBlockSize},
      {"%ctaid", kBlock},
      {"%nctaid", kGridSize},
      {"%laneid", kLane},
      {"%warpid", kWarp},
      {"%lanemask_eq", kLanesEqual},
      {"%lanemask_lt", kLanesBelow},
      {"%lanemask_le", kLanesUpTo},
      {"%lanemask_gt", kLanesAbove},
      {"%lanemask_ge", kLanesFrom},
      {"%dynamic_smem_size", kDynamicSharedBytes}};
  int axis = 0;
  if (name.ends_with(".x") || name.ends_with(".y") || name.ends_with(".z")) {
    axis = name.back() - 'x';
    name.remove_suffix(2);
  }
  for (const auto& [known, kind] : kNames) {
    if (known == name) return SpecialRegister{kind, axis};
  }
  return std::nullopt;
}

// Adds a variable to a space of `size` bytes, and returns its address.
uint64_t add_to_space(uint64_t& size, const Variable& variable) {
  const uint64_t address = round_up(size, variable.alignment);
  size = address + variable.bytes();
  return address;
}

}  // namespace

uint64_t bits_of_literal(const Operand& literal, Type type) {
  if (literal.kind == Operand::Kind::kDouble && type == kF32) {
    return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(literal.value)));
  }
  if (literal.kind == Operand::Kind::kSingle && type == kF64) {
    return std::bit_cast<uint64_t, double>(std::bit_cast<float, uint32_t>(literal.value));
  }
  return literal.value;
}

// Dynamic shared memory comes after the static variables, whose size only decoding tells. So a
// kernel that has both is decoded twice.
Kernel build_kernel(const ModuleSyntax& syntax, const Module& module, const Function& entry) {
  KernelBuilder first(syntax, module, 0);
  Kernel kernel = first.build(entry);
  if (!first.uses_dynamic_shared() || kernel.static_shared_bytes == 0) return kernel;
  return KernelBuilder(syntax, module, kernel.static_shared_bytes).build(entry);
}

Kernel KernelBuilder::build(const Function& entry) {
  kernel = {.name = std::string(entry.name),
            .register_bytes = kRowBytes,
            .most_threads = entry.most_threads,
            .required_threads = entry.required_threads};
  Scope& outermost = scopes_.emplace_back();
  for (const Variable& variable : syntax_.variables) outermost.variables[variable.name] = &variable;
  for (const Variable& parameter : entry.parameters) {
    const uint64_t offset = add_to_space(kernel.parameter_bytes, parameter);
    kernel.parameters.push_back({offset, parameter.bytes()});
    outermost.variables[parameter.name] = &parameter;
    symbols_[&parameter] = {Space::kParameter, offset};
  }
  add_body(entry);
  append({.flow = Flow::kExit}, entry.body.back());
  close_scope();
  if (uses_dynamic_shared()) {
    kernel.static_shared_bytes = round_up(kernel.static_shared_bytes, dynamic_shared_alignment_);
  }
  const auto check = [&](uint64_t bytes, uint64_t most, const char* what) {
    if (bytes <= most) return;
    throw InvalidPtx(entry.line, kernel.name + " has " + std::to_string(bytes) + " bytes of " +
                                     what + ", and the limit is " + std::to_string(most));
  };
  check(kernel.parameter_bytes, kMostParameterBytes, "parameters");
  check(kernel.static_shared_bytes, kDefaultSharedBytes, "static shared memory");
  check(kernel.local_bytes, kMostLocalBytes, "local memory");
  return std::move(kernel);
}

void KernelBuilder::add_body(const Function& function) {
  callers_.push_back(&function);
  for (const Statement& statement : function.body) {
    Scope& scope = scopes_.back();
    switch (statement.kind) {
      case Statement::Kind::kOpenScope: scopes_.emplace_back(); break;
      case Statement::Kind::kCloseScope: close_scope(); break;
      case Statement::Kind::kLabel:
        scope.labels[statement.name] = kernel.instructions.size();
        break;
      case Statement::Kind::kBranchTargets:
        scope.branch_targets[statement.name] = &statement;
        break;
      case Statement::Kind::kVariable: {
        const Variable& variable = function.variables[statement.variable];
        (variable.range != 0 ? scope.ranges : scope.variables)[variable.name] = &variable;
        break;
      }
      case Statement::Kind::kInstruction:
        for (Temporaries& temporaries : temporaries_) temporaries.used = 0;
        Decoder(*this, statement).decode();
    }
  }
  callers_.pop_back();
}

// Resolves the jumps to the scope's labels, and leaves the others to the scope around it.
void KernelBuilder::close_scope() {
  const Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (const Jump& jump : scope.jumps) {
    if (const auto label = scope.labels.find(jump.label); label != scope.labels.end()) {
      kernel.instructions[jump.instruction].offset = label->second;
    } else if (scopes_.empty()) {
      throw InvalidPtx(jump.line, "unknown label " + std::string(jump.label));
    } else {
      scopes_.back().jumps.push_back(jump);
    }
  }
}

void KernelBuilder::inline_call(const Statement& call) {
  const auto& operands = call.operands;
  const auto name = std::ranges::find(operands, Operand::Kind::kName, &Operand::kind);
  const auto callee = std::ranges::find(
      syntax_.functions, name == operands.end() ? std::string_view() : name->name, &Function::name);
  if (callee == syntax_.functions.end() || std::ranges::count(callers_, &*callee) != 0) {
    throw InvalidPtx(call.line, "the call is recursive, or its function is not in the module: " +
                                    std::string(call.text));
  }
  Scope scope;
  const auto bind = [&](const std::vector<Variable>& formal, const std::vector<Operand>& actual) {
    if (formal.size() != actual.size()) throw InvalidPtx(call.line, "wrong number of arguments");
    for (size_t index = 0; index < formal.size(); ++index) {
      const Variable* variable = find_declaration(actual[index].name).first;
      if (!variable || variable->space != Space::kParameter) {
        throw InvalidPtx(call.line, "an argument is not a .param variable");
      }
      scope.variables[formal[index].name] = variable;
    }
  };
  const Operand none;
  bind(callee->results, (name == operands.begin() ? none : operands.front()).elements);
  bind(callee->parameters, (name + 1 == operands.end() ? none : name[1]).elements);
  scopes_.push_back(std::move(scope));
  add_body(*callee);
  scopes_.back().labels[kReturnLabel] = kernel.instructions.size();
  close_scope();
}

void KernelBuilder::append(const Instruction& instruction, const Statement& origin) {
  kernel.instructions.push_back(instruction);
  kernel.origins.push_back({origin.line, origin.text});
}

void KernelBuilder::aim_at(std::string_view label, int line) {
  scopes_.back().jumps.push_back({kernel.instructions.size() - 1, label, line});
}

const Statement* KernelBuilder::find_branch_targets(std::string_view name) const {
  for (const Scope& scope : scopes_) {
    if (scope.branch_targets.contains(name)) return scope.branch_targets.at(name);
  }
  return nullptr;
}

std::pair<const Variable*, uint64_t> KernelBuilder::find_declaration(std::string_view name) const {
  const size_t prefix = name.find_last_not_of("0123456789") + 1;
  uint64_t number = ~uint64_t{0};
  std::from_chars(name.data() + prefix, name.data() + name.size(), number);
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    const auto range = scope->ranges.find(name.substr(0, prefix));
    if (range != scope->ranges.end() && number < range->second->range) {
      return {range->second, number};
    }
    const auto single = scope->variables.find(name);
    if (single != scope->variables.end()) return {single->second, 0};
  }
  return {nullptr, 0};
}

std::optional<KernelBuilder::Register> KernelBuilder::find_register(std::string_view name) {
  const auto declaration = find_declaration(name);
  const Variable* variable = declaration.first;
  if (!variable) return special_register(name);
  if (variable->space != Space::kRegister) return std::nullopt;
  const auto [entry, is_new] = slots_.try_emplace(declaration);
  if (is_new) entry->second = new_slot(variable->type);
  return Register{entry->second, variable->type};
}

std::optional<KernelBuilder::Register> KernelBuilder::special_register(std::string_view name) {
  if (name == "WARP_SZ") return Register{constant(kWarpSize, kB32), kB32};
  auto special = special_register_named(name);
  if (!special) return std::nullopt;
  for (const SpecialRegister& used : kernel.special_registers) {
    if (used.kind == special->kind && used.axis == special->axis) return Register{used.slot, kB32};
  }
  special->slot = new_slot(kB32);
  kernel.special_registers.push_back(*special);
  return Register{special->slot, kB32};
}

std::optional<KernelBuilder::Symbol> KernelBuilder::find_symbol(std::string_view name) {
  const Variable* variable = find_declaration(name).first;
  if (!variable || variable->space == Space::kRegister) return std::nullopt;
  if (!symbols_.contains(variable)) symbols_[variable] = place(*variable);
  return symbols_[variable];
}

KernelBuilder::Symbol KernelBuilder::place(const Variable& variable) {
  if (variable.space == Space::kShared && variable.elements == 0) {
    dynamic_shared_alignment_ = std::max(dynamic_shared_alignment_, variable.alignment);
    return {Space::kShared, dynamic_shared_address_};
  }
  if (variable.space == Space::kShared) {
    return {Space::kShared, add_to_space(kernel.static_shared_bytes, variable)};
  }
  // The arguments and results of calls live in local memory.
  if (variable.space == Space::kLocal || variable.space == Space::kParameter) {
    return {Space::kLocal, add_to_space(kernel.local_bytes, variable)};
  }
  if (!module_.variables.contains(variable.name)) {
    throw InvalidPtx(variable.line, "a .global or .const variable must be outside functions");
  }
  return {Space::kGlobal, module_.variables.at(variable.name)};
}

Slot KernelBuilder::new_slot(Type type) {
  if (type.is_predicate()) {
    if (next_predicate_ % kRowBytes == 0) next_predicate_ = new_slot(kB32);
    return std::exchange(next_predicate_, next_predicate_ + sizeof(Mask));
  }
  const Slot slot = kernel.register_bytes;
  kernel.register_bytes += type.is_wide() ? 2 * kRowBytes : kRowBytes;
  return slot;
}

Slot KernelBuilder::constant(uint64_t value, Type type) {
  // The first lane of a 32-bit constant serves as a predicate's mask.
  if (type.is_predicate()) value = value != 0 ? kAllLanes : 0;
  const auto [entry, is_new] = constants_.try_emplace({value, type.is_wide()});
  if (is_new) {
    entry->second = new_slot(type.is_wide() ? kB64 : kB32);
    kernel.constants.push_back({entry->second, type.is_wide(), value});
  }
  return entry->second;
}

Slot KernelBuilder::temporary(Type type) {
  Temporaries& pool = temporaries_[type.is_predicate() ? 0 : 1 + type.is_wide()];
  if (pool.used == pool.slots.size()) pool.slots.push_back(new_slot(type));
  return pool.slots[pool.used++];
}

}  // namespace emulator
