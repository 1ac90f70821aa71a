// Checks the options that a user passes.
#pragma once

#include "frit/model.h"

namespace frit::jit {

/// Fills in the thread count and the memory limit. An invalid option is an InputError.
Options checked_options(Options options);

}  // namespace frit::jit
