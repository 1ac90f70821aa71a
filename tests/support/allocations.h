// Counts what the calling thread takes from operator new. Tensor memory counts too, by the
// control block of its shared pointer.
#pragma once

#include <cstdint>

namespace frit::testing {

int64_t allocations_so_far();

}  // namespace frit::testing
