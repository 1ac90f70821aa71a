// What the compiler needs of a kind of hardware. No instruction set, tile size or code generator
// shows above this interface.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/parallel_for.h"
#include "fusion/scheduler.h"
#include "graph/target_info.h"
#include "runtime/device.h"

namespace frit::target {

using Kernels = std::span<const loop::Kernel* const>;

enum class Listing : uint8_t { kLlvmIr, kAssembly };

/// Any number of threads may use a target at once.
class Target {
 public:
  virtual ~Target() = default;

  /// The facts about the hardware that rules and passes use.
  virtual graph::TargetInfo info() const = 0;
  /// The scheduler that fusion uses.
  virtual const fusion::Scheduler& scheduler() const = 0;
  /// The device on which the runtime launches kernels.
  virtual std::shared_ptr<runtime::Device> device() const = 0;
  /// The target that folds constants, whose device is the host.
  virtual Target& host() { return *this; }

  /// Makes each kernel ready for the device. The results may outlive the target. `parallel_for`
  /// gets an item for each function that needs work, and may run a user's code or throw between two
  /// items. The target then keeps the functions that are done.
  virtual runtime::LoadedKernels compile(Kernels kernels, const ParallelFor& parallel_for) = 0;
  /// Makes each kernel ready for the device without compiling. This suits kernels that do so little
  /// work that compiling would take longer than the work.
  virtual runtime::LoadedKernels interpret(Kernels kernels) = 0;
  /// The code of each kernel, for people. A function that several kernels call is listed once,
  /// after the first of those kernels.
  virtual std::vector<std::string> list_code(Kernels kernels, Listing listing) const = 0;
};

}  // namespace frit::target
