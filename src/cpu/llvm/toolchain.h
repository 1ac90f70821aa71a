// LLVM as a compiler from IR to object code. The output depends on the arguments alone, and any
// number of threads may compile at once.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cpu/machine.h"

namespace llvm {
class Module;
}

namespace frit::cpu {

struct Processor {
  std::string triple;
  std::string cpu;
  std::vector<std::string> features;  // sorted, each with its + or -
};

Processor host_processor();
/// The processor of this name, which has the host's architecture. An unknown name is an InputError.
Processor named_processor(const std::string& name);

enum class Format : uint8_t { kObject, kAssembly, kLlvmIr };

std::string translate(llvm::Module& module, const Machine& machine, Format format);

}  // namespace frit::cpu
