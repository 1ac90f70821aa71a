// A language model's output layer often has the same weights as its embedding table. The layer
// wants those weights packed. So the kernel that gathers from the table reads the packed copy too,
// and the weights are in memory once.
#pragma once

#include <span>

#include "fusion/array_table.h"
#include "fusion/canonicalize.h"

namespace frit::fusion {

/// Redirects each constant that some kernel reads packed, and the other kernels only gather from.
void gather_from_packed_tables(std::span<UnnumberedKernel> kernels, const StageGraph& stage_graph,
                               ArrayTable& arrays);

}  // namespace frit::fusion
