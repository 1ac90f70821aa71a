// The passes that follow specialising. Each pass edits a graph in place, and adds no guard.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/registry.h"
#include "graph/target_info.h"
#include "sym/shape_env.h"

namespace frit::passes {

/// Why a rule left a node as it is, for `explain`.
struct Refusal {
  std::string node;
  std::string reason;
};

struct Context {
  const graph::Registry& registry;
  /// What is known of the graph's sizes.
  sym::ShapeEnv& env;
  graph::TargetInfo target;
  /// Computes the outputs of a primitive graph that has no inputs. Gives nothing if computing
  /// them would cost too much.
  std::function<std::vector<ConstantPtr>(const graph::Graph&)> evaluate;
  std::vector<Refusal>& refusals;
  /// Whether the graph is a model, whose inputs and outputs are the user's. A body, a continuation
  /// and a single call are no model.
  bool is_model = false;
};

// Passes on an operator graph.

/// Does in integers the work of operators whose operands come from DequantizeLinear.
void use_integers(graph::Graph& graph, const Context& context);

/// Replaces operators by faster ways to compute them on the target.
void choose_algorithms(graph::Graph& graph, const Context& context);

/// Puts each operator's decomposition in the operator's place, which leaves a primitive graph.
void decompose(graph::Graph& graph, const Context& context);

// Passes on a primitive graph.

/// Merges the values that are computed alike.
void merge_duplicates(graph::Graph& graph, const Context& context);

/// Computes at compile time what depends on constants alone, unless that would store more than the
/// model does.
void fold_constants(graph::Graph& graph, const Context& context);

/// Replaces costly functions of one byte by tables.
void use_tables(graph::Graph& graph, const Context& context);

/// Puts each cache in a buffer with room to grow, so that a call can write the new entries alone. A
/// *cache* is an output that is an input with new entries along one axis, or with none.
void grow_caches(graph::Graph& graph, const Context& context);

/// Orders each value's axes in memory to suit its readers. No node is added: a layout only changes
/// the strides in the kernels that touch the value.
void choose_layouts(graph::Graph& graph, const Context& context);

}  // namespace frit::passes
