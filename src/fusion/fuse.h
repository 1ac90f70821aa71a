// From a specialised graph to kernels. Each primitive becomes a stage; maps are inlined into their
// readers or appended to their producers; what is left is grouped by the axes that it shares; and
// each group is tiled into one kernel.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "loop/plan.h"
#include "loop/target_info.h"
#include "sym/facts.h"

namespace frit::fusion {

struct Settings {
  loop::TargetInfo target;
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

struct Callee {
  std::shared_ptr<const graph::Graph> graph;
  /// Such as "body of node 'steps' (Loop)".
  std::string role;
};

struct Result {
  loop::Plan plan;
  std::vector<Refusal> refusals;
  /// The graphs of the functions that the plan's routines run.
  std::vector<Callee> callees;
};

Result fuse(const graph::Graph& graph, sym::Facts& facts, const Settings& settings);

}  // namespace frit::fusion
