// What a group's kernel has to do.
#pragma once

#include "fusion/group.h"

namespace frit::fusion {

exec::Cost estimate_cost(const StageGraph& stage_graph, const Group& group);

}  // namespace frit::fusion
