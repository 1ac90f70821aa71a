// The values of a graph that depend on constants alone.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "passes/passes.h"

namespace frit::passes {

/// Works on an operator graph or a primitive graph, whose nodes must stay where they are.
class ConstantValues {
 public:
  explicit ConstantValues(const graph::Graph& graph);

  /// For a value that depends on constants alone: the bytes of the largest of those constants.
  std::optional<int64_t> stored_bytes(graph::ValueId id) const { return stored_bytes_[id]; }
  /// Computes some of those values, which are not constants yet. It gives none if that would cost
  /// too much. `values` are the graph's.
  std::vector<Tensor> evaluate(std::span<const graph::ValueId> ids,
                               std::span<const graph::Value> values, const Context& context) const;

 private:
  std::vector<std::optional<int64_t>> stored_bytes_;
  std::vector<const graph::Node*> primitives_;  // that compute such values, in order
  std::vector<int> producers_;                  // for each such value, its position in that list
};

/// The value's bytes, if its sizes are numbers.
std::optional<int64_t> static_bytes(const graph::Value& value);

}  // namespace frit::passes
