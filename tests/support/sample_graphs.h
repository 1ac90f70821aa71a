// Graphs that between them reach every kind of stage and access. Each graph has two unknown sizes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "support/test_graph.h"

namespace frit::testing {

struct SampleGraph {
  std::string name;
  std::function<std::vector<Handle>(TestGraph&, const Expr& m, const Expr& n)> build;
  /// The error allowed in a float result, relative to its magnitude plus one.
  double tolerance = 1e-5;
};

const std::vector<SampleGraph>& sample_graphs();

Handle attention(TestGraph& g, const Expr& batch, const Expr& length);

}  // namespace frit::testing
