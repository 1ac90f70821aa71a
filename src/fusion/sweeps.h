// Finds the runs of kernels that can take an image band by band: see `exec::Sweep`.
#pragma once

#include <span>
#include <vector>

#include "exec/execution_plan.h"
#include "fusion/group.h"

namespace frit::fusion {

/// `groups` are the plan's steps in order, with null for a host step. Sets `Group::swept`. The
/// sweeps still lack their members' sizes, and name values in the place of arrays.
std::vector<exec::Sweep> find_sweeps(const StageGraph& stage_graph, std::span<Group* const> groups,
                                     const MemoryModel& memory);

/// Gives a member the sizes of its launch, and makes the launch's own sizes those for all rows.
void take_sizes(const exec::Sweep& sweep, exec::Sweep::Member& member, exec::Launch& launch,
                const Expr& threads);

}  // namespace frit::fusion
