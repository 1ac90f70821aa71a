#include "cpu/llvm/toolchain.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>

#include "base/fail.h"
#include "os/locks.h"

namespace frit::cpu {
namespace {

// The options belong to Frit's own copy of LLVM.
void set_option(llvm::StringRef name, llvm::StringRef value) {
  if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
    option->addOccurrence(0, name, value);
}

void register_targets() {
  static std::once_flag once;
  std::call_once(once, [] {
    // The emitter hoists addresses itself, so strength reduction gains nothing, and would take as
    // long as all the other passes together. The other two passes that are switched off here take a
    // tenth of the time, and gain nothing either.
    set_option("disable-lsr", "true");
    set_option("post-RA-scheduler", "false");
    set_option("disable-x86-domain-reassignment", "true");
    // The machine combiner would regroup the integer sums of a register tile, and then spill half
    // of them.
    set_option("x86-machine-combiner", "false");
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

const llvm::Target& find_target(const std::string& triple) {
  register_targets();
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) fail<UnsupportedError>("cannot compile for {}: {}", triple, error);
  return *target;
}

std::unique_ptr<llvm::TargetMachine> make_target_machine(const Machine& machine) {
  return std::unique_ptr<llvm::TargetMachine>(
      find_target(machine.triple)
          .createTargetMachine(machine.triple, machine.cpu, machine.features, {}, llvm::Reloc::PIC_,
                               llvm::CodeModel::Small, llvm::CodeGenOptLevel::Default));
}

// Borrows an LLVM target machine from a pool. Setting up a target machine takes as long as
// compiling a small kernel, so each target machine is kept for the next compile. A target machine
// serves one thread at a time.
class PooledTargetMachine {
 public:
  explicit PooledTargetMachine(const Machine& machine)
      : key_(machine.triple + " " + machine.cpu + " " + machine.features) {
    {
      const std::scoped_lock lock(pool().mutex);
      if (auto entry = pool().idle.extract(key_)) target_ = std::move(entry.mapped());
    }
    if (!target_) target_ = make_target_machine(machine);
  }
  PooledTargetMachine(const PooledTargetMachine&) = delete;
  PooledTargetMachine& operator=(const PooledTargetMachine&) = delete;
  ~PooledTargetMachine() {
    const std::scoped_lock lock(pool().mutex);
    pool().idle.emplace(std::move(key_), std::move(target_));
  }

  llvm::TargetMachine* operator->() const { return target_.get(); }

 private:
  struct Pool {
    Mutex mutex;
    std::multimap<std::string, std::unique_ptr<llvm::TargetMachine>> idle;
  };

  // The pool is never destroyed, since a thread may still compile while the process ends.
  static Pool& pool() {
    static auto* const kPool = new Pool;
    return *kPool;
  }

  std::string key_;
  std::unique_ptr<llvm::TargetMachine> target_;
};

// The emitter has already vectorised, unrolled and hoisted. What is left is to put variables in
// registers and to drop what the emitter wrote twice or in vain.
void add_cleanup_passes(llvm::legacy::PassManager& passes) {
  passes.add(llvm::createPromoteMemoryToRegisterPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createDeadCodeEliminationPass());
}

}  // namespace

Processor host_processor() {
  Processor host{.triple = llvm::sys::getProcessTriple(), .cpu = llvm::sys::getHostCPUName().str()};
  for (const auto& feature : llvm::sys::getHostCPUFeatures()) {
    host.features.push_back((feature.second ? "+" : "-") + feature.first().str());
  }
  std::ranges::sort(host.features);
  return host;
}

Processor named_processor(const std::string& name) {
  const ForkDelay delay;
  Processor named{.triple = llvm::sys::getProcessTriple(), .cpu = name};
  const auto subtarget = [&](const std::string& cpu) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(
        find_target(named.triple).createMCSubtargetInfo(named.triple, cpu, ""));
  };
  const bool is_x86 = named.triple.starts_with("x86_64");
  const auto known = subtarget("")->isCPUStringValid(name) ? subtarget(name) : nullptr;
  // LLVM also knows x86's 32-bit CPUs, and would end the process if it had to compile for such a
  // CPU.
  if (!known || (is_x86 && !known->checkFeatures("+64bit"))) {
    fail<InputError>("there is no CPU '{}' for {}; try native, or one of LLVM's names such as {}",
                     name, named.triple, is_x86 ? "x86-64-v3" : "neoverse-n1");
  }
  for (const llvm::SubtargetFeatureKV& feature : known->getAllProcessorFeatures()) {
    if (known->hasFeature(feature.Value)) named.features.push_back(std::string("+") + feature.Key);
  }
  return named;
}

std::string translate(llvm::Module& module, const Machine& machine, Format format) {
  const PooledTargetMachine target(machine);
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
