// The pass select-branches: puts the body that an If or a Case takes in the node's place, under a
// guard. Fusion then crosses the body's border, and what only the other bodies needed is dead.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/builder.h"

namespace frit::specialize {

/// The body that a node with a selector takes, if constants, sizes and inputs of one element decide
/// the choice. The guard is on the choice, so all the values that lead to the same body share the
/// variant. A general variant selects only what needs no guard. The node's operands are in the
/// builder's graph.
std::optional<int> select_branch(graph::Builder& builder, const graph::Node& node);

/// The nodes of a source graph that are still to be specialised, with chosen bodies spliced in.
class Worklist {
 public:
  explicit Worklist(const graph::Graph& source);

  std::optional<graph::Node> next();
  /// The body's nodes come next, and the body's results stand for the node's results from then on.
  void inline_body(const graph::Node& node, int body);

  const std::vector<graph::Value>& values() const { return values_; }
  std::vector<graph::Value> take_values() { return std::move(values_); }
  std::vector<graph::Port> outputs() const;

 private:
  graph::ValueId resolve(graph::ValueId id) const;

  std::vector<graph::Value> values_;
  std::vector<graph::Node> pending_;  // the next node is last
  std::vector<graph::Port> outputs_;
  std::unordered_map<graph::ValueId, graph::ValueId> aliases_;
};

}  // namespace frit::specialize
