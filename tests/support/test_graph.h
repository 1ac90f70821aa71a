// A graph with symbolic sizes, built in code, and a way to run its plan on guarded memory.
#pragma once

#include <string>
#include <vector>

#include "fusion/fuse.h"
#include "graph/builder.h"
#include "runtime/target.h"
#include "support/guarded_buffer.h"
#include "support/random.h"

namespace frit::testing {

using graph::call;
using graph::Handle;
using graph::Integers;
using graph::Shape;
using sym::Expr;

class TestGraph {
 public:
  /// With a target, decompositions choose their algorithms for it.
  explicit TestGraph(std::optional<graph::TargetInfo> target = {});

  /// Sizes are numbered in the order in which they are made.
  Expr size(const std::string& name);
  Handle input(DType dtype, const Shape& shape);
  Handle input(const Shape& shape) { return input(DType::kFloat32, shape); }
  /// Seeded random values.
  Handle weights(DType dtype, const Integers& shape);
  Handle weights(const Integers& shape) { return weights(DType::kFloat32, shape); }
  Handle integers(const Integers& values);
  Handle scalar_integer(int64_t value);

  /// Ends the graph with these outputs, and chooses its layouts.
  const graph::Graph& finish(const std::vector<Handle>& outputs);
  fusion::Result fuse(const fusion::Settings& settings = {});

  graph::Builder& builder() { return builder_; }
  sym::ShapeEnv& env() { return env_; }
  const graph::Graph& graph() const { return graph_; }

 private:
  sym::ShapeEnv env_;
  graph::Builder builder_;
  graph::Graph graph_;
  Random random_{1};
};

sym::Bindings bind_sizes(const Integers& sizes);

/// Floats are within [-2, 2]. Integers have random bits, but are never 0.
Tensor random_tensor(DType dtype, const Integers& shape, Random& random);
Tensor tensor_of(DType dtype, const std::vector<double>& values);
std::vector<double> values_of(const Tensor& tensor);

/// Runs a plan with every array and every scratch area next to a guard page. A fault is an
/// InputError.
class GuardedProgram {
 public:
  GuardedProgram(exec::ExecutionPlan plan, runtime::Target& target);

  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const sym::Bindings& sizes,
                          Guard guard = Guard::kAfter) const;

 private:
  exec::ExecutionPlan plan_;
  std::vector<runtime::CallablePtr> callables_;
};

}  // namespace frit::testing
