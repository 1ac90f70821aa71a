// From a primitive graph to an execution plan. Each primitive becomes a stage. Maps are inlined
// into their readers or appended to their producers, and the remaining stages are grouped by the
// axes that they share. The steps are put in order, and the target makes one kernel of each group.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "exec/execution_plan.h"
#include "fusion/titles.h"
#include "graph/graph.h"
#include "sym/facts.h"

namespace frit::fusion {

class Scheduler;

/// The work that fusion may leave out.
struct Skips {
  /// The parts of values that no output needs.
  bool rows = true;
  /// The keys that a mask hides from a tile of queries.
  bool keys = true;
  /// The padded tokens that cannot reach an output.
  bool padding = true;
  /// The outputs' own padded rows, which become zeros. Only this one changes results.
  bool padded_outputs = false;
};

struct Settings {
  const Scheduler& scheduler;
  /// If this is false, each primitive is a kernel of its own.
  bool fuse = true;
  /// The size that holds a call's thread count. Tile sizes depend on the thread count, and the code
  /// of kernels does not.
  sym::Expr threads = 1;
  Skips skips;
  OperatorTitles titles;
  /// Whether launches may take an image band by band: see `exec::Sweep`.
  bool sweeps = true;
};

struct Remark {
  std::string place;  // such as a node
  std::string text;
};

/// What work is left out and where, and what work cannot be and why.
struct Skipped {
  std::vector<Remark> done;
  std::vector<Remark> refused;
  /// Whether the graph has any attention, whose mask could give an output zeros. This is found out
  /// only where `Skips::padded_outputs` asks for zeros.
  bool has_attention = false;
};

/// Why one node's result goes through memory to reach another node.
struct Refusal {
  std::string producer;
  std::string consumer;
  std::string reason;
};

/// The source graph of a function that a host step runs.
struct Subgraph {
  std::shared_ptr<const graph::Graph> graph;
  /// What the graph is to its node, such as "body of node 'steps' (Loop)".
  std::string role;
};

struct Result {
  exec::ExecutionPlan plan;
  std::vector<Refusal> refusals;
  /// `exec::HostStep::Body::function` is a position in this list.
  std::vector<Subgraph> subgraphs;
  Skipped skipped;
};

Result fuse(const graph::Graph& graph, sym::Facts& facts, const Settings& settings);

}  // namespace frit::fusion
