// The values of a graph that depend on constants alone.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "passes/passes.h"

namespace frit::passes {

/// A value this small is worth folding, whatever it is made from.
inline constexpr int64_t kSmallBytes = int64_t{64} << 10;

/// Finds the constant values of an operator graph or a primitive graph, whose nodes must stay where
/// they are.
class ConstantValues {
 public:
  explicit ConstantValues(const graph::Graph& graph);

  /// For a value that depends on constants alone: the bytes of the largest of those constants.
  std::optional<int64_t> stored_bytes(graph::ValueId id) const { return stored_bytes_[id]; }
  /// Computes the values `ids`, which depend on constants alone but are not constants yet. Gives no
  /// tensors if computing them would cost too much. `values` are the graph's values.
  std::vector<ConstantPtr> evaluate(std::span<const graph::ValueId> ids,
                                    std::span<const graph::Value> values,
                                    const Context& context) const;

 private:
  std::vector<std::optional<int64_t>> stored_bytes_;
  /// The primitives that compute values from constants alone, in order.
  std::vector<const graph::Node*> primitives_;
  /// For each value that one of those primitives computes, the producer's position in
  /// `primitives_`.
  std::vector<int> producers_;
};

/// The value's bytes, if its sizes are numbers.
std::optional<int64_t> static_bytes(const graph::Value& value);

}  // namespace frit::passes
