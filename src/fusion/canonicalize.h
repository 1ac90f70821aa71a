// A kernel that is still written in the symbols and arrays of its whole variant.
#pragma once

#include <vector>

#include "exec/execution_plan.h"
#include "fusion/stage_graph.h"
#include "sym/substitute.h"

namespace frit::fusion {

struct UnnumberedKernel {
  /// The kernel's buffers are in any order, and the scratch buffers have no offset yet.
  loop::Kernel kernel;
  /// For each buffer, its array in the plan; kNone for scratch.
  std::vector<int> arrays;
  /// Size symbols of the kernel's own, such as tile sizes, and what each launch passes for them.
  sym::Substitution derived;
};

/// Lays out scratch, then numbers symbols, buffers and faults in the order of their use. Kernels
/// that do the same work, such as the kernels of each layer of a model, come out as the same data.
exec::Launch canonicalize(const UnnumberedKernel& unnumbered, const StageGraph& stage_graph);

}  // namespace frit::fusion
