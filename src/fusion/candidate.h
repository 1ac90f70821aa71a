// The rules for adding one definition to a group.
#pragma once

#include <string_view>

#include "fusion/group.h"

namespace frit::fusion {

Group group_of_one(const StageGraph& stage_graph, int position);

/// Adds the definition, and keeps only the shared axes that it allows. Returns the reason if that
/// is illegal or would not pay, and the group is then to be thrown away.
std::string_view join(const StageGraph& stage_graph, const graph::TargetInfo& target, Group& group,
                      int position);

}  // namespace frit::fusion
