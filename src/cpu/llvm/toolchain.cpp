#include "cpu/llvm/toolchain.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "base/errors.h"

namespace frit::cpu {
namespace {

void register_targets() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
}

std::unique_ptr<llvm::TargetMachine> make_target_machine(const Machine& machine) {
  register_targets();
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(machine.triple, error);
  if (target == nullptr) fail<UnsupportedError>("cannot compile for {}: {}", machine.triple, error);
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      machine.triple, machine.cpu, machine.features, {}, llvm::Reloc::PIC_, llvm::CodeModel::Small,
      llvm::CodeGenOptLevel::Default));
}

// The emitter has already vectorised, unrolled and hoisted. What is left is to put variables in
// registers and to drop what it wrote twice or in vain.
void add_cleanup_passes(llvm::legacy::PassManager& passes) {
  passes.add(llvm::createPromoteMemoryToRegisterPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createDeadCodeEliminationPass());
}

}  // namespace

Host detect_host() {
  Host host{.triple = llvm::sys::getProcessTriple(), .cpu = llvm::sys::getHostCPUName().str()};
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    host.features.push_back((feature.second ? "+" : "-") + feature.first().str());
  }
  std::ranges::sort(host.features);
  return host;
}

std::string translate(llvm::Module& module, const Machine& machine, Format format) {
  const std::unique_ptr<llvm::TargetMachine> target = make_target_machine(machine);
  module.setDataLayout(target->createDataLayout());
  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream(output);
  if (llvm::verifyModule(module, &stream)) bug("invalid LLVM IR: " + output.str().str());

  llvm::legacy::PassManager passes;
  passes.add(llvm::createTargetTransformInfoWrapperPass(target->getTargetIRAnalysis()));
  add_cleanup_passes(passes);
  if (format != Format::kLlvmIr) {
    const auto type = format == Format::kObject ? llvm::CodeGenFileType::ObjectFile
                                                : llvm::CodeGenFileType::AssemblyFile;
    expect(!target->addPassesToEmitFile(passes, stream, nullptr, type), "the target can emit code");
  }
  passes.run(module);
  if (format == Format::kLlvmIr) module.print(stream, nullptr);
  return output.str().str();
}

}  // namespace frit::cpu
