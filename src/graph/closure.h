// Prepares a body to be compiled on its own, as a function. What is known of its inputs goes with
// it: constants and shape arithmetic move inside, and the others keep their symbolic types.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/builder.h"
#include "graph/partial_type.h"

namespace frit::graph {

struct Closure {
  Body body;
  /// The values that it still captures.
  std::vector<ValueId> captures;

  /// Makes this the node's next body.
  void attach_to(Node& host_step) const;
};

/// `parameters` says what is known of the inputs that are not captures. One that is known while
/// compiling is an input no longer.
Closure close(const Builder& builder, const Graph& body, std::span<const Value> parameters,
              std::span<const ValueId> captures);

/// What can be told of each result without running the body, in the builder's own symbols. It holds
/// only if the body runs and succeeds: otherwise a size may even be negative.
std::vector<PartialType> infer_results(Builder& builder, const Closure& closure);

/// The compiler needs the dtype and the rank, or else takes the value as dynamically typed.
Value value_of(const PartialType& type);

}  // namespace frit::graph
