// Builds the kernel of one group: tiles its loops, and points its accesses at memory or scratch.
#pragma once

#include "fusion/array_table.h"
#include "fusion/group.h"
#include "loop/plan.h"

namespace frit::fusion {

loop::Launch assemble(const Network& network, const Group& group, const Settings& settings,
                      ArrayTable& arrays);

}  // namespace frit::fusion
