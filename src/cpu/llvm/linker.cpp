#include "cpu/llvm/linker.h"

#include <llvm/ExecutionEngine/Orc/Core.h>
#include <llvm/ExecutionEngine/Orc/ExecutorProcessControl.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/MemoryBuffer.h>

#include <cmath>
#include <cstring>

#include "base/fail.h"
#include "os/cancellation.h"
#include "os/locks.h"

namespace frit::cpu {
namespace {

namespace orc = llvm::orc;

void check(llvm::Error error) {
  if (error)
    fail<ResourceError>("cannot load generated code: {}", llvm::toString(std::move(error)));
}

template <typename T>
T checked(llvm::Expected<T> expected) {
  check(expected.takeError());
  return std::move(*expected);
}

int is_stopped(Cancellation* cancellation) {
  return cancellation != nullptr && cancellation->is_stopped() ? 1 : 0;
}

// The functions that kernels call, and the functions that LLVM makes kernels call on CPUs that lack
// an instruction.
orc::SymbolMap library_symbols(orc::ExecutionSession& session) {
  using Double = double(double);
  orc::SymbolMap symbols;
  const auto add = [&]<typename Function>(const char* name, Function* function) {
    symbols[session.intern(name)] = {orc::ExecutorAddr::fromPtr(function),
                                     llvm::JITSymbolFlags::Exported};
  };
  add("exp", static_cast<Double*>(::exp));
  add("log", static_cast<Double*>(::log));
  add("expm1", static_cast<Double*>(::expm1));
  add("log1p", static_cast<Double*>(::log1p));
  add("tanh", static_cast<Double*>(::tanh));
  add("erf", static_cast<Double*>(::erf));
  add("sin", static_cast<Double*>(::sin));
  add("cos", static_cast<Double*>(::cos));
  add("atan", static_cast<Double*>(::atan));
  add("rint", static_cast<Double*>(::rint));
  add("floor", static_cast<Double*>(::floor));
  add("ceil", static_cast<Double*>(::ceil));
  add("pow", static_cast<double (*)(double, double)>(::pow));
  add("fmod", static_cast<double (*)(double, double)>(::fmod));
  add("powf", ::powf);
  add("fmodf", ::fmodf);
  add("rintf", ::rintf);
  add("floorf", ::floorf);
  add("ceilf", ::ceilf);
  add(kIsStoppedSymbol, is_stopped);
  add("memcpy", ::memcpy);
  add("memset", ::memset);
  return symbols;
}

}  // namespace

struct Linker::State {
  orc::ExecutionSession session{checked(orc::SelfExecutorProcessControl::Create(
      nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  orc::ObjectLinkingLayer layer{session};
  orc::JITDylib& library = session.createBareJITDylib("kernels");
};

Linker::Linker() {
  const ForkDelay delay;
  state_ = std::make_unique<State>();
  check(state_->library.define(orc::absoluteSymbols(library_symbols(state_->session))));
}

Linker::~Linker() {
  const ForkDelay delay;
  llvm::consumeError(state_->session.endSession());
  state_.reset();
}

void* Linker::load(const std::string& object, const std::string& symbol) {
  check(state_->layer.add(state_->library, llvm::MemoryBuffer::getMemBufferCopy(object)));
  return checked(state_->session.lookup({&state_->library}, symbol)).getAddress().toPtr<void*>();
}

}  // namespace frit::cpu
