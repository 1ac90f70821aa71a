// The optimiser's passes.
#pragma once

#include <string>
#include <vector>

#include "frit/export.h"

namespace frit {

/// The names that `Options::disable_passes` takes, in the order in which the passes run. A later
/// release may have other passes.
FRIT_API std::vector<std::string> optional_passes();

}  // namespace frit
