// Prepares a body to be compiled on its own, as a function. What is known of the inputs goes with
// the body: constants and shape arithmetic move inside, and the other inputs keep their symbolic
// types.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "graph/builder.h"
#include "graph/partial_type.h"

namespace frit::graph {

struct Closure {
  Body body;
  /// The outer values that the closed body still captures.
  std::vector<ValueId> captures;

  /// Makes the closure the node's next body, and appends the captures to the node's inputs.
  void attach_to(Node& host_step) const;
};

/// Closes a body. `parameters` says what is known of the inputs that are not captures. An input
/// whose value is known at compile time moves inside, and stops being an input.
Closure close(const Builder& builder, const Graph& body, std::span<const Value> parameters,
              std::span<const ValueId> captures);

/// What can be told of each result without running the body, in the builder's own symbols. The
/// types hold only if the body runs and succeeds: otherwise a size may even be negative.
std::vector<PartialType> infer_results(Builder& builder, const Closure& closure);

/// Makes a value of a partial type. Unless the dtype and the rank are known, the value has no type,
/// and so is dynamically typed.
Value value_of(const PartialType& type);

}  // namespace frit::graph
