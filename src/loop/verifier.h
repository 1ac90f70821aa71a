// Checks that a kernel is well formed, so that a target need not check.
#pragma once

#include "loop/ir.h"

namespace frit::loop {

/// Throws InternalError if the kernel is malformed.
void verify(const Kernel& kernel);

}  // namespace frit::loop
