// Names a step as a user would, by the operators of the model that the step computes.
#pragma once

#include <map>
#include <set>
#include <string>

#include "graph/graph.h"

namespace frit::fusion {

/// What each node of a model is, such as "Conv 3x3", by the node's origin.
using OperatorTitles = std::map<std::string, std::string, std::less<>>;

/// `graph` is an operator graph that no pass has changed.
OperatorTitles operator_titles(const graph::Graph& graph);

/// The title of the step that computes these nodes of a primitive graph.
std::string step_title(const OperatorTitles& titles, const graph::Graph& graph,
                       const std::set<int>& nodes);

}  // namespace frit::fusion
