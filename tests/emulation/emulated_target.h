// A target whose kernels are compiled for AArch64, and run by qemu-user in a process of their own.
#pragma once

#include <memory>
#include <string>

#include "cpu/machine.h"
#include "target/target.h"

namespace frit::testing {

cpu::Machine aarch64_machine(const std::string& features = "+neon");

/// Only one thread may use the target.
std::unique_ptr<target::Target> make_emulated_target(const cpu::Machine& machine);

}  // namespace frit::testing
