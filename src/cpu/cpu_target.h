// The target that runs kernels as machine code in this process.
#pragma once

#include <memory>

#include "cpu/machine.h"
#include "runtime/target.h"

namespace frit::cpu {

/// `machine` is the host, with any schedule. The target compiles each distinct kernel once, and its
/// code is freed when the target and all its callables have gone.
std::unique_ptr<runtime::Target> make_cpu_target(const Machine& machine);

}  // namespace frit::cpu
