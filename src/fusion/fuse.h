// From a specialised graph to kernels. Each primitive becomes a stage; maps are inlined into their
// readers or appended to their producers; what is left is grouped by the axes that it shares; and
// each group is tiled into one kernel.
#pragma once

#include <string>
#include <vector>

#include "exec/execution_plan.h"
#include "graph/graph.h"
#include "graph/target_info.h"
#include "sym/facts.h"

namespace frit::fusion {

struct Settings {
  graph::TargetInfo target;
  /// With false, each primitive is a kernel.
  bool fuse = true;
  /// The size that holds a call's thread count. Tile sizes follow it; kernels do not.
  sym::Expr threads = 1;
};

/// Why one node's result goes through memory to reach another.
struct Refusal {
  std::string producer;
  std::string consumer;
  std::string reason;
};

struct Subgraph {
  std::shared_ptr<const graph::Graph> graph;
  /// Such as "body of node 'steps' (Loop)".
  std::string role;
};

struct Result {
  exec::ExecutionPlan plan;
  std::vector<Refusal> refusals;
  /// The graphs of the functions that the plan's host steps run.
  std::vector<Subgraph> subgraphs;
};

Result fuse(const graph::Graph& graph, sym::Facts& facts, const Settings& settings);

}  // namespace frit::fusion
