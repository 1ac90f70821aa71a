// Checks that a kernel is well formed, so that a target need not.
#pragma once

#include "loop/ir.h"

namespace frit::loop {

/// Throws InternalError.
void verify(const Kernel& kernel);

}  // namespace frit::loop
