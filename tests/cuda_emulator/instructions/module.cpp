#include "instructions/module.h"

#include <cstring>

#include "instructions/kernel_builder.h"

namespace emulator {
namespace {

// PTX 7.0 introduced sm_80, and 9.0 came with CUDA 13.0, which the driver claims to be.
constexpr int kFirstVersionOfSm80 = 70;
constexpr int kNewestVersion = 90;

void check_header(const ModuleSyntax& syntax, int capability) {
  if (syntax.target > capability) {
    throw InvalidPtx(1, ".target sm_" + std::to_string(syntax.target) + " is above the device's");
  }
  if (syntax.version > kNewestVersion ||
      (syntax.target >= 80 && syntax.version < kFirstVersionOfSm80)) {
    throw InvalidPtx(1, "this .version is too new, or too old for the .target");
  }
}

void initialise(const Variable& variable, const Module& module, const Allocation& allocation) {
  // A variable without initial values holds zeros.
  std::memset(allocation.initialised.data(), 1, allocation.size);
  std::byte* next = allocation.data;
  for (const Operand& value : variable.initial_values) {
    const auto pointee = module.variables.find(value.name);
    if (value.kind == Operand::Kind::kName && pointee == module.variables.end()) {
      throw InvalidPtx(variable.line, "unknown variable " + std::string(value.name));
    }
    const uint64_t bits = value.kind == Operand::Kind::kName
                              ? pointee->second + value.value
                              : bits_of_literal(value, variable.type);
    std::memcpy(next, &bits, variable.type.bytes());
    next += variable.type.bytes();
  }
}

}  // namespace

Module::Module(std::string source, Memory& memory, int device, int capability)
    : text(std::move(source)) {
  const ModuleSyntax syntax = parse_module(text);
  check_header(syntax, capability);
  try {
    for (const Variable& variable : syntax.variables) {
      if (variable.space != Space::kGlobal && variable.space != Space::kConstant) continue;
      if (variable.bytes() == 0) throw InvalidPtx(variable.line, "a variable has no size");
      const Allocation& allocation =
          memory.allocate(Allocation::Kind::kModuleVariable, device, variable.bytes());
      variables[variable.name] = allocation.address;
      initialise(variable, *this, allocation);
    }
    for (const Function& function : syntax.functions) {
      if (function.is_entry) kernels.push_back(build_kernel(syntax, *this, function));
    }
  } catch (...) {
    free_variables(memory);
    throw;
  }
}

void Module::free_variables(Memory& memory) {
  for (const auto& [name, address] : variables) memory.free(address);
  variables.clear();
}

}  // namespace emulator
