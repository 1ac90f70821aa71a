// The first step for every variant, and the only step that asks about sizes. Specialising gives
// each unknown size a symbol, and makes an operator graph of the source graph.
#pragma once

#include <vector>

#include "graph/builder.h"
#include "loop/formula.h"
#include "specialize/example_inputs.h"
#include "sym/shape_env.h"

namespace frit::specialize {

struct Request {
  const graph::Graph& source;
  const graph::Registry& registry;
  /// The call to compile for. Without a call, each input must declare its rank.
  const ExampleInputs* call = nullptr;
  /// Whether the graph is a body or a continuation, and not a whole model.
  bool is_inner = false;
  /// Whether the pass select-branches runs. That pass has to run within this step, because the
  /// types of all that follows a branch depend on the choice.
  bool selects_branches = true;
  /// Has the same meaning as in `graph::Builder::Setting`.
  std::string_view target;
};

struct Specialized {
  /// The source graph, with each selected body in the place of its branch.
  graph::Graph selected;
  graph::Graph graph;
  /// The formulas that the contract's sources refer to.
  std::vector<loop::Formula> formulas;
};

Specialized specialize(const Request& request, sym::ShapeEnv& env);

/// Specialises a closed body as a general variant that is never compiled. An error in that variant
/// may never happen in a call, so the error only means that nothing is known of the results.
graph::BodyTypes infer_body(const graph::Registry& registry, const graph::Graph& body);

}  // namespace frit::specialize
