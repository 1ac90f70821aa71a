#include "base/ranges.h"
#include "loop/interpreter.h"
#include "runtime/target.h"

namespace frit::runtime {
namespace {

class InterpretedKernel : public Callable {
 public:
  explicit InterpretedKernel(loop::Kernel kernel) : kernel_(std::move(kernel)) {}

  int run(const loop::KernelArguments& arguments) const override {
    return interpret(kernel_, arguments);
  }

 private:
  loop::Kernel kernel_;
};

class InterpreterTarget : public Target {
 public:
  graph::TargetInfo info() const override { return {}; }

  std::vector<CallablePtr> compile(std::span<const loop::Kernel* const> kernels,
                                   const ParallelFor& /*parallel_for*/) override {
    return map_to_vector(kernels, [](const loop::Kernel* kernel) -> CallablePtr {
      return std::make_shared<InterpretedKernel>(*kernel);
    });
  }
};

}  // namespace

std::unique_ptr<Target> make_interpreter_target() { return std::make_unique<InterpreterTarget>(); }

}  // namespace frit::runtime
