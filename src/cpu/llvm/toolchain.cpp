#include "cpu/llvm/toolchain.h"

#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/TargetParser/Host.h>

#include <algorithm>
#include <memory>

#include "base/fail.h"
#include "os/locks.h"

namespace frit::cpu {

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
        codegen::find_target(named.triple).createMCSubtargetInfo(named.triple, cpu, ""));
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
  return codegen::translate(module, {machine.triple, machine.cpu, machine.features}, format);
}

}  // namespace frit::cpu
