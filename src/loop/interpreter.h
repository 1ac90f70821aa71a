// Runs a kernel one element at a time, checking every access against its buffer's size. The
// interpreter is the oracle for generated code, and also folds small constants.
#pragma once

#include "loop/arguments.h"
#include "loop/ir.h"

namespace frit::loop {

/// Returns kSuccess or a fault. An access out of bounds is an InternalError.
int interpret(const Kernel& kernel, const KernelArguments& arguments);

}  // namespace frit::loop
