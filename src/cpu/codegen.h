// From one kernel to machine code. It is a pure function: no weight and no address goes in.
#pragma once

#include <string>
#include <vector>

#include "cpu/llvm/toolchain.h"
#include "cpu/machine.h"
#include "loop/arguments.h"
#include "loop/ir.h"

namespace frit::cpu {

/// What `generate` defines, with the members of loop::KernelArguments.
using Entry = int(std::byte* const*, const int64_t*, std::byte*, int64_t, int64_t, Cancellation*);

/// The name of that function. It stands for the kernel's content.
std::string symbol_name(const loop::Kernel& kernel);

/// The functions that the kernel's code calls by their names. `generate` makes those too.
std::vector<loop::Kernel> called_functions(const loop::Kernel& kernel, const Machine& machine);

std::string generate(const loop::Kernel& kernel, const Machine& machine, Format format);

}  // namespace frit::cpu
