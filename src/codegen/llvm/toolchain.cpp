#include "codegen/llvm/toolchain.h"

#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include <map>
#include <memory>
#include <mutex>

#include "base/fail.h"
#include "os/locks.h"

namespace frit::codegen {
namespace {

// The options belong to Frit's own copy of LLVM. Some passes take position 0 for an absent option.
void set_option(llvm::StringRef name, llvm::StringRef value) {
  if (llvm::cl::Option* option = llvm::cl::getRegisteredOptions().lookup(name))
    option->addOccurrence(1, name, value);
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
    // An address in a GPU's shared memory then takes one register, and not two.
    set_option("nvptx-short-ptr", "true");
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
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

std::unique_ptr<llvm::TargetMachine> make_target_machine(const Subtarget& subtarget) {
  return std::unique_ptr<llvm::TargetMachine>(
      find_target(subtarget.triple)
          .createTargetMachine(subtarget.triple, subtarget.processor, subtarget.features, {},
                               llvm::Reloc::PIC_, llvm::CodeModel::Small,
                               llvm::CodeGenOptLevel::Default));
}

// Borrows an LLVM target machine from a pool. Setting up a target machine takes as long as
// compiling a small kernel, so each target machine is kept for the next compile. A target machine
// serves one thread at a time.
class PooledTargetMachine {
 public:
  explicit PooledTargetMachine(const Subtarget& subtarget)
      : key_(subtarget.triple + " " + subtarget.processor + " " + subtarget.features) {
    {
      const std::scoped_lock lock(pool().mutex);
      if (auto entry = pool().idle.extract(key_)) target_ = std::move(entry.mapped());
    }
    if (!target_) target_ = make_target_machine(subtarget);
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

const llvm::Target& find_target(const std::string& triple) {
  register_targets();
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
  if (target == nullptr) fail<UnsupportedError>("cannot compile for {}: {}", triple, error);
  return *target;
}

std::string translate(llvm::Module& module, const Subtarget& subtarget, Format format) {
  const PooledTargetMachine target(subtarget);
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

}  // namespace frit::codegen
