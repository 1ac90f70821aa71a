// The passes on a primitive graph, as tables of small graphs and what should be left of them.
#include "passes/passes.h"

#include <gtest/gtest.h>

#include "graph/verifier.h"
#include "ops/common.h"
#include "support/test_graph.h"

namespace frit::testing {
namespace {

using ops::cast;
using ops::reduce;
using ops::transpose;
using passes::fold_constants;
using passes::merge_duplicates;
using passes::use_tables;

Handle as_real(Handle bytes) { return cast(bytes, DType::kFloat32); }
Handle as_bytes(Handle x) { return cast(x, DType::kUInt8); }

struct PassCase {
  std::string name;
  void (*pass)(graph::Graph&, const passes::Context&);
  GraphCase build;
  std::string operators;
};

// clang-format off
const std::vector<PassCase> kPassCases{
    {"merges_nodes_with_equal_constants", merge_duplicates,
     FRIT_GRAPH { return {(x * x.like(2)) + (x * x.like(2))}; }, "Mul Add"},
    {"merges_whole_chains", merge_duplicates,
     FRIT_GRAPH { return {call("Exp", {x * x}) - call("Exp", {x * x})}; }, "Mul Exp Sub"},
    {"keeps_other_attributes_apart", merge_duplicates,
     FRIT_GRAPH { return {reduce(x, "sum", {0}) + reduce(x, "sum", {1})}; },
     "frit.Reduce frit.Reduce Add"},
    {"keeps_the_two_zeros_apart", merge_duplicates,
     FRIT_GRAPH { return {(x * x.like(0.0)) + (x * x.like(-0.0))}; }, "Mul Mul Add"},
    {"keeps_equal_bits_of_other_shapes_apart", merge_duplicates,
     FRIT_GRAPH { return {(x + ops::reshape(x.like(1), {1, 1, 1})) * (x + x.like(1))}; }, "Add Add Mul"},
    {"keeps_a_node_for_each_output", merge_duplicates, FRIT_GRAPH { return {x * x, x * x}; }, "Mul Mul"},
    {"never_merges_host_steps", merge_duplicates,
     FRIT_GRAPH { return {call("frit.After", {x}) + call("frit.After", {x})}; },
     "frit.After frit.After Add"},

    {"folds_arithmetic_and_leaves_views", fold_constants,
     FRIT_GRAPH { return {call("MatMul", {x, transpose(call("Exp", {g.weights({20, 200})}), {1, 0})})}; },
     "frit.Permute frit.MatrixProduct"},
    {"never_widens_a_weight", fold_constants,
     FRIT_GRAPH { return {call("MatMul", {x, cast(g.weights(DType::kInt8, {200, 200}), x.dtype()) *
                                            x.like(0.5)})}; },
     "Cast Mul frit.MatrixProduct"},
    {"widens_a_small_constant", fold_constants,
     FRIT_GRAPH { return {x + cast(g.weights(DType::kInt8, {200}), x.dtype())}; }, "Add"},
    {"folds_through_a_wide_value_to_a_narrow_one", fold_constants,
     FRIT_GRAPH { return {x + reduce(cast(g.weights(DType::kInt8, {200, 200}), x.dtype()), "sum", {0})}; },
     "Add"},
    {"never_repeats_a_weight", fold_constants,
     FRIT_GRAPH { return {call("MatMul", {x, g.weights({200, 1}) * g.weights({1, 200})})}; },
     "Mul frit.MatrixProduct"},
    {"leaves_the_node_of_an_output", fold_constants,
     FRIT_GRAPH { return {call("Abs", {call("Exp", {g.weights({200})})})}; }, "Abs"},
    {"leaves_what_depends_on_a_size", fold_constants,
     FRIT_GRAPH { return {x + call("Exp", {ops::expand(g.weights({200}), x.shape())})}; },
     "frit.Broadcast Exp Add"},

    {"looks_up_a_costly_function_of_one_byte", use_tables,
     FRIT_GRAPH { const Handle real = as_real(as_bytes(x));
                  return {as_bytes(real * call("Exp", {real * x.like(-0.01)}))}; },
     "Cast frit.LookUp"},
    {"computes_a_cheap_function", use_tables,
     FRIT_GRAPH { return {as_bytes(as_real(as_bytes(x)) * x.like(0.5))}; }, "Cast Cast Mul Cast"},
    {"computes_a_function_of_two_tensors", use_tables,
     FRIT_GRAPH { return {as_bytes(as_real(as_bytes(x)) / as_real(g.input(DType::kInt8, x.shape())))}; },
     "Cast Cast Cast Div Cast"},
    {"computes_a_function_that_differs_by_column", use_tables,
     FRIT_GRAPH { return {as_bytes(as_real(as_bytes(x)) / g.weights({200}))}; }, "Cast Cast Div Cast"},
    {"computes_a_function_that_may_fail", use_tables,
     FRIT_GRAPH { const Handle bytes = as_bytes(x); return {bytes.like(100) / bytes}; }, "Cast Div"},
    {"computes_a_float_result", use_tables,
     FRIT_GRAPH { return {call("Exp", {as_real(as_bytes(x))})}; }, "Cast Cast Exp"},
};
// clang-format on

class PrimitivePass : public ::testing::TestWithParam<int> {};

TEST_P(PrimitivePass, LeavesTheseOperators) {
  const PassCase& each = kPassCases[GetParam()];
  TestGraph g;
  graph::Graph graph = g.finish(build_case(g, each.build));
  each.pass(graph, g.context());
  graph::verify(graph);
  EXPECT_EQ(operators_of(graph), each.operators);
}

INSTANTIATE_TEST_SUITE_P(Table, PrimitivePass, ::testing::Range(0, count_of(kPassCases)),
                         [](const auto& each) { return kPassCases[each.param].name; });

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

TEST(ChooseLayouts, StoresAValueTransposedIfItIsOnlyReadSo) {
  TestGraph g;
  const Handle only = call("Exp", {g.input({2, 3, 4})});
  const Handle also = call("Exp", {g.input({2, 3, 4})});
  const Handle across = call("Exp", {g.input({2, 3, 4})});
  const graph::Graph& graph = g.finish({transpose(only, {1, 0, 2}), transpose(also, {1, 0, 2}),
                                        also + also, transpose(across, {2, 1, 0})});
  EXPECT_EQ(graph[only.id].axis_order(), (std::vector{1, 0, 2}));
  EXPECT_EQ(graph[also.id].axis_order(), (std::vector{0, 1, 2}));
  EXPECT_EQ(graph[across.id].axis_order(), (std::vector{0, 1, 2}));
}

}  // namespace
}  // namespace frit::testing
