// From one kernel to machine code. It is a pure function: no weight and no address goes in.
#pragma once

#include <string>

#include "cpu/llvm/toolchain.h"
#include "cpu/machine.h"
#include "loop/ir.h"

namespace frit::cpu {

/// The name of the function that `generate` defines. It stands for the kernel's content.
std::string symbol_name(const loop::Kernel& kernel);

std::string generate(const loop::Kernel& kernel, const Machine& machine, Format format);

}  // namespace frit::cpu
