// When a frame allocates, donates and frees the arrays that lie outside its arena.
#pragma once

#include <vector>

#include "exec/execution_plan.h"

namespace frit::runtime {

/// What happens to buffers at one step. Each list holds arrays, in ascending order.
struct BufferEvents {
  /// The inputs and own buffers that are freed before a host step, because they have had their last
  /// use since the previous host step.
  std::vector<int> freed;
  /// The outputs and own buffers that the step is the first to write, unless the step resizes them
  /// itself.
  std::vector<int> allocated;
  /// The inputs and own buffers that a host step is the last to read, and reads in only one place.
  std::vector<int> donated;
};

/// One entry for each step.
std::vector<BufferEvents> find_buffer_events(const exec::ExecutionPlan& plan);

}  // namespace frit::runtime
