// A type of which some parts may be unknown.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace frit::graph {

/// What is known of a value before any call. A known shape implies a known dtype.
struct PartialType {
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  /// The value's elements, if they are known at compile time: see `Value::constant`.
  ConstantPtr constant;
  std::optional<std::vector<Expr>> contents;
  /// What the value's axes mean, such as "NHWC".
  std::string layout;
  /// The dtype of the tensors in a sequence, which has no dtype of its own.
  std::optional<DType> held_dtype;
};

}  // namespace frit::graph
