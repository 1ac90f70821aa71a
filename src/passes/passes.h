// The optional passes that follow specialising. Each edits a specialised graph in place, and asks
// nothing new about sizes.
#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"
#include "graph/target_info.h"

namespace frit::passes {

struct Context {
  graph::TargetInfo target;
  /// Computes the outputs of a graph that has no inputs. It gives none if that would cost too much.
  std::function<std::vector<Tensor>(const graph::Graph&)> evaluate;
};

/// Makes one value of those that are computed alike.
void merge_duplicates(graph::Graph& graph, const Context& context);

/// Computes now what depends on constants alone, unless that would store more than the model does.
void fold_constants(graph::Graph& graph, const Context& context);

/// Orders each value's axes in memory to suit those who read it. No node is added: a layout only
/// changes the strides in the kernels that touch the value.
void choose_layouts(graph::Graph& graph, const Context& context);

}  // namespace frit::passes
