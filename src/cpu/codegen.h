// From one kernel to machine code. Code generation is a pure function: no weight and no address
// goes in.
#pragma once

#include <string>
#include <vector>

#include "cpu/llvm/toolchain.h"
#include "cpu/machine.h"
#include "cpu/strip.h"
#include "loop/arguments.h"
#include "loop/ir.h"

namespace frit::cpu {

/// The type of the function that `generate` defines. The parameters are the members of
/// loop::KernelArguments.
using Entry = int(std::byte* const*, const int64_t*, std::byte*, int64_t, int64_t, Cancellation*);

/// The name of the generated function. The name stands for the function's content.
std::string symbol_name(const loop::Kernel& kernel);
std::string symbol_name(const Strip& strip);

/// The strip functions that the kernel's code calls, each by its `symbol_name`.
std::vector<Strip> strips_called_by(const loop::Kernel& kernel, const Machine& machine);

std::string generate(const loop::Kernel& kernel, const Machine& machine, Format format);
std::string generate(const Strip& strip, const Machine& machine, Format format);

}  // namespace frit::cpu
