// What LLVM knows of CPUs, and LLVM as their compiler.
#pragma once

#include <string>
#include <vector>

#include "codegen/llvm/toolchain.h"
#include "cpu/machine.h"

namespace frit::cpu {

struct Processor {
  std::string triple;
  std::string cpu;
  std::vector<std::string> features;  // sorted, each with its + or -
};

Processor host_processor();
/// The processor of this name, which has the host's architecture. An unknown name is an InputError.
Processor named_processor(const std::string& name);

using codegen::Format;

std::string translate(llvm::Module& module, const Machine& machine, Format format);

}  // namespace frit::cpu
