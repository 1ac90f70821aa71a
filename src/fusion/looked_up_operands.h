// Sums of products whose operands lie where a table says, such as the products of a tile of tokens
// with their expert's weights. Any target can run such a sum as the reduction that it is lowered
// to. A target that takes limits can load the table once for each item, and so run a contraction.
#pragma once

#include "fusion/stage_graph.h"

namespace frit::fusion {

/// Makes a contraction of each such reduction of a `Trait::kPartial` operator. The loads of the
/// table become the contraction's lookups. If the store's mask keeps only the rows before a count
/// in the table, that count becomes a limit.
void contract_looked_up_operands(StageGraph& stage_graph);

}  // namespace frit::fusion
