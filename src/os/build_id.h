// Tells this build of Frit from any other.
#pragma once

#include <string_view>

namespace frit {

/// The linker's hash of the file that this code is in. Empty if the linker wrote none.
std::string_view build_id();

}  // namespace frit
