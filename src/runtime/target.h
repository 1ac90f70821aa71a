// What runs kernels. No instruction set and no code generator shows above this interface.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/parallel_for.h"
#include "graph/target_info.h"
#include "loop/arguments.h"
#include "loop/ir.h"

namespace frit::runtime {

class Callable {
 public:
  virtual ~Callable() = default;
  /// Returns loop::kSuccess or a fault. Any number of threads may be in it at once.
  virtual int run(const loop::KernelArguments& arguments) const = 0;
};

using CallablePtr = std::shared_ptr<const Callable>;

class Target {
 public:
  virtual ~Target() = default;
  virtual graph::TargetInfo info() const = 0;
  /// One callable for each kernel. They may outlive the target. `parallel_for` gets an item for
  /// each kernel that needs work, and may run a user's code or throw between two items. The target
  /// then keeps the kernels that are done.
  virtual std::vector<CallablePtr> compile(std::span<const loop::Kernel* const> kernels,
                                           const ParallelFor& parallel_for) = 0;
};

/// Runs kernels in the loop interpreter.
std::unique_ptr<Target> make_interpreter_target();

}  // namespace frit::runtime
