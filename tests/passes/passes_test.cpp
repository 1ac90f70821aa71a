#include "passes/passes.h"

#include <gtest/gtest.h>

#include "base/ranges.h"
#include "ops/common.h"
#include "support/test_graph.h"

namespace frit::testing {
namespace {

std::vector<std::string> operators(const graph::Graph& graph) {
  return map_to_vector(graph.nodes, [](const graph::Node& node) { return node.op->name(); });
}

std::vector<std::string> operators_after_folding(graph::Graph graph) {
  const auto interpret = [](const graph::Graph& part) {
    sym::Facts facts;
    return GuardedProgram(fusion::fuse(part, facts, {}).plan, *runtime::make_interpreter_target())
        .run({}, {});
  };
  passes::fold_constants(graph, {.evaluate = interpret});
  return operators(graph);
}

using Names = std::vector<std::string>;

TEST(MergeDuplicates, MergesEqualConstantsButNotDifferentAttributes) {
  TestGraph g;
  const Handle x = g.input({4, 4});
  const Handle twice = (x * x.like(2)) + (x * x.like(2));
  const Handle rows = ops::reduce(twice, "sum", {0});
  graph::Graph graph = g.finish({rows + ops::reduce(twice, "sum", {1})});
  passes::merge_duplicates(graph, {});
  EXPECT_EQ(operators(graph), (Names{"Mul", "Add", "frit.Reduce", "frit.Reduce", "Add"}));
}

TEST(FoldConstants, FoldsArithmeticAndLeavesViews) {
  TestGraph g;
  const Handle scaled = call("Exp", {g.weights({20, 30})});
  const Handle product =
      call("MatMul", {g.input({g.size("n"), 30}), ops::transpose(scaled, {1, 0})});
  EXPECT_EQ(operators_after_folding(g.finish({product})),
            (Names{"frit.Permute", "frit.MatrixProduct"}));
}

TEST(FoldConstants, NeverWidensAWeight) {
  TestGraph g;
  const Handle wide = ops::cast(g.weights(DType::kInt8, {200, 200}), DType::kFloat32);
  const Handle scaled = wide * wide.like(0.5);
  EXPECT_EQ(operators_after_folding(g.finish({g.input({200}) + scaled})),
            (Names{"Cast", "Mul", "Add"}));
}

TEST(ChooseLayouts, KeepsChannelsLastBetweenConvolutionsAndNowhereElse) {
  TestGraph g;
  const Handle x = g.input({g.size("n"), 4, 5, 5});
  const Handle inner = call("Relu", {call("Conv", {x, g.weights({8, 4, 1, 1})})});
  const Handle y = call("Conv", {inner, g.weights({8, 8, 1, 1})});
  const graph::Graph& graph = g.finish({y});
  EXPECT_EQ(graph[x.id].axis_order(), (std::vector{0, 1, 2, 3}));
  EXPECT_EQ(graph[inner.id].axis_order(), (std::vector{0, 2, 3, 1}));
  EXPECT_EQ(graph[y.id].axis_order(), (std::vector{0, 1, 2, 3}));
}

}  // namespace
}  // namespace frit::testing
