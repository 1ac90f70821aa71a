// Takes out of the arena the arrays that have to be resized, donated or freed apart from the arena.
#pragma once

#include "exec/execution_plan.h"

namespace frit::fusion {

/// These arrays get a buffer of their own:
/// - a dynamically typed result;
/// - a capture of a cut, which outlives the arena;
/// - a result that takes over a donor's buffer. If the plan or a body `edits_sequences`, so may the
///   results of a branch, or each append around the branch would copy its sequence.
void give_own_buffers(exec::ExecutionPlan& plan, bool edits_sequences);

}  // namespace frit::fusion
