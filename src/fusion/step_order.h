// Puts the steps of a plan in an order that keeps little memory alive.
#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"

namespace frit::fusion {

/// A launch or a host step, by the values in memory that it touches.
struct UnorderedStep {
  std::vector<graph::ValueId> reads;
  std::vector<graph::ValueId> writes;
  /// A host step's action, or null for a launch.
  const exec::Action* action = nullptr;
  /// Where a launch stands in the order of the graph.
  int position = 0;
  /// Whether the step may take random keys, itself or in a body.
  bool is_random = false;
};

/// `steps` are in some order in which they can run. Gives the steps' positions in `steps`, in a
/// better order.
std::vector<int> order_steps(std::span<const UnorderedStep> steps, const graph::Graph& graph);

}  // namespace frit::fusion
