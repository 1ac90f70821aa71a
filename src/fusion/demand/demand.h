// Leaves out the work that no output needs. Each step rewrites stages by what they compute, so it
// does not matter which operators spelled them.
#pragma once

#include <set>
#include <vector>

#include "fusion/fuse.h"
#include "fusion/stage_graph.h"

namespace frit::fusion {

struct Savings {
  Skipped skipped;
  /// For each attention that got limits, the results of its stages, starting with the scores. Those
  /// stages are right only as one kernel.
  std::vector<std::vector<ValueId>> limited_attentions;
};

/// `graph` is the stage graph's own. An attention is left as it is if its scores are among
/// `unfused`.
Savings skip_needless_work(StageGraph& stage_graph, graph::Graph& graph, const Settings& settings,
                           const std::set<ValueId>& unfused);

/// Stores a value once along each axis on which all its elements are the same, such as the query
/// axis of a padding mask.
void drop_repeats(StageGraph& stage_graph, graph::Graph& graph);

/// Computes only the part of each axis that a value's readers load. Gives the positions of the
/// definitions that became smaller.
std::vector<int> narrow_to_demand(StageGraph& stage_graph, graph::Graph& graph);

}  // namespace frit::fusion
