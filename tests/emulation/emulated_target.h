// A target whose kernels are compiled for AArch64, and run by qemu-user in a process of their own.
#pragma once

#include <memory>

#include "cpu/machine.h"
#include "target/target.h"

namespace frit::testing {

cpu::Machine aarch64_machine();

/// Only one thread may use the target.
std::unique_ptr<target::Target> make_emulated_target();

}  // namespace frit::testing
