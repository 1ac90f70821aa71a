// The rewriter, with rules that only these tests have.
#include "passes/rewriter.h"

#include <gtest/gtest.h>

#include "graph/verifier.h"
#include "ops/common.h"
#include "support/test_graph.h"

namespace frit::testing {
namespace {

using passes::Match;
using passes::Rule;

std::optional<Handle> cancel_negations(const Match& outer) {
  const std::optional<Match> inner = outer.producer(0, "Neg");
  return inner ? std::optional(inner->input(0)) : std::nullopt;
}

std::optional<Handle> double_by_adding(const Match& product) {
  const ConstantPtr factor = product.constant(1);
  if (!factor) return std::nullopt;
  for (int64_t i = 0; i < factor->size(); ++i) {
    if (factor->element(i).real() != 2) return std::nullopt;
  }
  return product.input(0) + product.input(0);
}

std::optional<Handle> exp_as_abs(const Match& exp) { return call("Abs", {exp.input(0)}); }

std::optional<Handle> build_and_refuse(const Match& exp) {
  exp_as_abs(exp);
  return std::nullopt;
}

std::string rewritten(TestGraph& g, const std::vector<Handle>& outputs, const Rule& rule) {
  graph::Graph& graph = g.finish_operators(outputs);
  passes::rewrite(graph, {&rule, 1}, g.context());
  graph::verify(graph);
  return operators_of(graph);
}

std::vector<std::vector<double>> results_for(TestGraph& g, graph::Graph& graph,
                                             const std::vector<double>& x) {
  passes::decompose(graph, g.context());
  const auto outputs = GuardedProgram(g.fuse().plan).run({tensor_of(DType::kFloat32, x)}, {});
  return map_to_vector(outputs, values_of);
}

TEST(OperatorGraph, HasWholeOperatorsUntilItIsDecomposed) {
  TestGraph g;
  const Expr n = g.size("n");
  const Handle x = g.input({n, 8});
  const Handle same = call("Reshape", {call("Identity", {x}), call("Shape", {x})});
  graph::Graph& graph =
      g.finish_operators({call("Softmax", {call("MatMul", {same, g.weights({8, 4})})})});
  EXPECT_EQ(operators_of(graph), "MatMul Softmax");
  EXPECT_EQ(graph[graph.nodes[0].outputs[0]].type.shape, (Shape{n, 4}));
  passes::decompose(graph, g.context());
  for (const graph::Node& node : graph.nodes) EXPECT_NE(node.op->lowering(), nullptr);
}

TEST(Rewriter, ReplacesByAnEarlierValueAndDropsWhatNothingReads) {
  TestGraph g;
  const Handle twice = call("Neg", {call("Neg", {g.input({2})})});
  EXPECT_EQ(rewritten(g, {call("Abs", {twice})}, {"Neg", cancel_negations}),
            "frit.Reinterpret Abs");
}

TEST(Rewriter, KeepsAnIntermediateThatIsAlsoAnOutput) {
  TestGraph g;
  const Handle once = call("Neg", {g.input({2})});
  graph::Graph& graph = g.finish_operators({once, call("Neg", {once})});
  passes::rewrite(graph, std::array{Rule{"Neg", cancel_negations}}, g.context());
  graph::verify(graph);
  EXPECT_EQ(results_for(g, graph, {1, -2}), (std::vector<std::vector<double>>{{-1, 2}, {1, -2}}));
}

TEST(Rewriter, GivesEveryReaderAndTheOutputTheReplacement) {
  TestGraph g;
  const Handle exp = call("Exp", {g.input({2})});
  graph::Graph& graph = g.finish_operators({exp, exp + exp});
  passes::rewrite(graph, std::array{Rule{"Exp", exp_as_abs}}, g.context());
  EXPECT_EQ(operators_of(graph), "Abs Add");
  EXPECT_EQ(results_for(g, graph, {1, -2}), (std::vector<std::vector<double>>{{1, 2}, {2, 4}}));
}

TEST(Rewriter, ForgetsWhatARuleBuiltBeforeItRefused) {
  TestGraph g;
  EXPECT_EQ(rewritten(g, {call("Exp", {g.input({2})})}, {"Exp", build_and_refuse}), "Exp");
}

TEST(Rewriter, OpensOnlyAnOperatorWhoseDecompositionChanges) {
  TestGraph g;
  const Handle x = call("MatMul", {g.input({2, 3}), g.weights({3, 5})});
  const std::string operators = rewritten(g, {call("Softmax", {x})}, {"Exp", exp_as_abs});
  EXPECT_TRUE(operators.starts_with("MatMul frit.Reduce")) << operators;
  EXPECT_NE(operators.find("Abs"), std::string::npos);
  EXPECT_EQ(operators.find("Exp"), std::string::npos);
}

TEST(Rewriter, FoldsAnOperandForARuleButNotOneThatDependsOnAnInput) {
  TestGraph g;
  const Handle x = g.input({1000});
  const Handle ones =
      ops::expand(g.builder().scalar(Scalar::from_integer(DType::kInt8, 1)), {1000});
  const Handle twos = ops::cast(ones + ones, DType::kFloat32);
  const std::string operators =
      rewritten(g, {x * twos, x * call("Abs", {x})}, {"Mul", double_by_adding});
  EXPECT_EQ(operators, "Add Abs Mul");
}

}  // namespace
}  // namespace frit::testing
