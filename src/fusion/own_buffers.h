// Takes out of the arena the arrays that have to be resized, donated or freed apart from the arena.
#pragma once

#include "exec/execution_plan.h"

namespace frit::fusion {

/// These arrays get a buffer of their own:
/// - a dynamically typed result;
/// - a capture of a cut, which outlives the arena;
/// - a result that may take over a donor's buffer: of a native step that says so, or a sequence
///   that passes through a branch.
void give_own_buffers(exec::ExecutionPlan& plan);

}  // namespace frit::fusion
