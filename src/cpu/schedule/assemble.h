// Builds the kernel of one group: tiles its loops, and points its accesses at memory or scratch.
#pragma once

#include "exec/execution_plan.h"
#include "fusion/array_table.h"
#include "fusion/group.h"

namespace frit::fusion {

exec::Launch assemble(const StageGraph& stage_graph, const Group& group, const Settings& settings,
                      ArrayTable& arrays);

}  // namespace frit::fusion
