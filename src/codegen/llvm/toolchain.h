// LLVM as a compiler from IR to machine code. The output depends on the arguments alone, and any
// number of threads may compile at once.
#pragma once

#include <cstdint>
#include <string>

namespace llvm {
class Module;
class Target;
}  // namespace llvm

namespace frit::codegen {

/// What to compile for, as LLVM spells it.
struct Subtarget {
  std::string triple;
  std::string processor;
  std::string features;
};

enum class Format : uint8_t { kObject, kAssembly, kLlvmIr };

/// A triple that Frit's LLVM lacks is an UnsupportedError.
const llvm::Target& find_target(const std::string& triple);

std::string translate(llvm::Module& module, const Subtarget& subtarget, Format format);

}  // namespace frit::codegen
