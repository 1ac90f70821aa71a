// A graph with symbolic sizes, built in code, and a way to run its plan on guarded memory.
#pragma once

#include <string>
#include <vector>

#include "cpu/cpu_device.h"
#include "cpu/schedule/tuning.h"
#include "fusion/fuse.h"
#include "graph/builder.h"
#include "passes/passes.h"
#include "support/guarded_buffer.h"
#include "support/random.h"
#include "target/target.h"

namespace frit::testing {

using graph::call;
using graph::Handle;
using graph::Integers;
using graph::Shape;
using sym::Expr;

/// What the passes know of a CPU whose dot products add so many terms.
graph::TargetInfo cpu_info(int64_t dot_terms = 2);

class TestGraph {
 public:
  TestGraph();

  /// Sizes are numbered in the order in which they are made.
  Expr size(const std::string& name);
  Handle input(DType dtype, const Shape& shape);
  Handle input(const Shape& shape) { return input(DType::kFloat32, shape); }
  /// A constant of seeded random values.
  Handle weights(DType dtype, const Integers& shape);
  Handle weights(const Integers& shape) { return weights(DType::kFloat32, shape); }
  Handle integers(const Integers& values);
  Handle scalar_integer(int64_t value);

  /// Ends the graph with these outputs, as an operator graph.
  graph::Graph& finish_operators(const std::vector<Handle>& outputs);
  /// Ends the graph, and goes on to a primitive graph with layouts. Given a target, chooses
  /// algorithms on the way.
  const graph::Graph& finish(const std::vector<Handle>& outputs,
                             std::optional<graph::TargetInfo> target = {});
  /// The context for passes on this graph. Constants are folded in the interpreter.
  passes::Context context(graph::TargetInfo target = cpu_info());
  std::vector<passes::Refusal> rule_refusals;

  struct FuseOptions {
    cpu::Tuning tuning;
    bool fuse = true;
    int threads = 1;
  };
  fusion::Result fuse(const FuseOptions& options);
  fusion::Result fuse() { return fuse(FuseOptions()); }

  graph::Builder& builder() { return builder_; }
  sym::ShapeEnv& env() { return env_; }
  const graph::Graph& graph() const { return graph_; }

 private:
  sym::ShapeEnv env_;
  graph::Builder builder_;
  graph::Graph graph_;
  Random random_{1};
};

/// One graph in a table of cases. The function gets an input `x` of float32[n, 200], and gives the
/// graph's outputs.
using GraphCase = std::vector<Handle> (*)(TestGraph& g, Handle x);
#define FRIT_GRAPH \
  []([[maybe_unused]] TestGraph & g, [[maybe_unused]] Handle x)->std::vector<Handle>

inline std::vector<Handle> build_case(TestGraph& g, GraphCase build) {
  return build(g, g.input({g.size("n"), 200}));
}

/// The names of the graph's operators in order, with spaces between them.
std::string operators_of(const graph::Graph& graph);

sym::Bindings bind_sizes(const Integers& sizes);

/// Floats are within [-2, 2]. Integers have random bits, but are never 0.
Tensor random_tensor(DType dtype, const Integers& shape, Random& random);
Tensor tensor_of(DType dtype, const std::vector<double>& values);
std::vector<double> values_of(const Tensor& tensor);

/// Runs a plan with every array and every scratch area next to a guard page. A fault is an
/// InputError.
class GuardedProgram {
 public:
  /// Interprets the kernels.
  explicit GuardedProgram(exec::ExecutionPlan plan);
  GuardedProgram(exec::ExecutionPlan plan, target::Target& target);

  std::vector<Tensor> run(const std::vector<Tensor>& inputs, const sym::Bindings& sizes,
                          Guard guard = Guard::kAfter) const;

 private:
  exec::ExecutionPlan plan_;
  runtime::LoadedKernels kernels_;
};

}  // namespace frit::testing
