// How many threads this process can really run at once.
#pragma once

namespace frit::runtime {

/// The CPUs in the affinity mask, or the control group's quota if that is less. At least 1.
int usable_cpu_count();

}  // namespace frit::runtime
