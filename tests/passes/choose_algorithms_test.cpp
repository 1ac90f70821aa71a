// Which operators choose-algorithms replaces. The Python tests check the results.
#include <gtest/gtest.h>

#include "graph/verifier.h"
#include "ops/common.h"
#include "support/test_graph.h"

namespace frit::testing {
namespace {

struct AlgorithmCase {
  std::string name;
  Handle (*build)(TestGraph&);
  std::string operators;
};

Handle image(TestGraph& g, int64_t channels = 32, DType dtype = DType::kFloat32) {
  return g.input(dtype, {g.size("n"), channels, 28, 28});
}

Handle convolved(TestGraph& g, Handle filter, graph::Attributes attributes = {}) {
  return call("Conv", {image(g, filter.shape()[1].offset(), filter.dtype()), filter},
              std::move(attributes));
}

Handle filter(TestGraph& g, DType dtype = DType::kFloat32) {
  return g.weights(dtype, {32, 32, 3, 3});
}

Handle scale(TestGraph& g) { return g.builder().scalar(Scalar::from_real(DType::kFloat32, 0.01)); }

// clang-format off
const std::vector<AlgorithmCase> kAlgorithmCases{
    {"constant_filter", [](TestGraph& g) { return convolved(g, filter(g)); },
     "frit.WinogradConv"},
    {"filter_behind_a_cast", [](TestGraph& g) {
       return convolved(g, ops::cast(filter(g, DType::kFloat16), DType::kFloat32)); },
     "Cast frit.WinogradConv"},
    {"dequantized_filter", [](TestGraph& g) {
       return convolved(g, call("DequantizeLinear", {filter(g, DType::kInt8), scale(g)})); },
     "DequantizeLinear frit.WinogradConv"},
    {"transposed_filter", [](TestGraph& g) {
       return convolved(g, call("Transpose", {g.weights({3, 3, 32, 32})})); },
     "Transpose frit.WinogradConv"},
    {"conv_inside_another_operator", [](TestGraph& g) {
       return call("com.microsoft.FusedConv", {image(g), filter(g)}, {{"activation", "Tanh"}}); },
     "frit.WinogradConv Tanh"},
    {"filter_that_is_an_input", [](TestGraph& g) { return convolved(g, g.input({32, 32, 3, 3})); },
     "Conv"},
    {"filter_scaled_by_an_input", [](TestGraph& g) {
       return convolved(g, filter(g) * g.input({})); },
     "Mul Conv"},
    {"filter_far_larger_than_its_constants", [](TestGraph& g) {
       return convolved(g, g.weights({64, 1, 3, 3}) * g.weights({64, 1, 1})); },
     "Mul Conv"},
    {"filter_of_whole_numbers", [](TestGraph& g) {
       return convolved(g, ops::cast(filter(g, DType::kInt8), DType::kFloat32)); },
     "Cast Conv"},
    {"filter_with_no_negative_weight", [](TestGraph& g) {
       return convolved(g, call("Abs", {filter(g)})); },
     "Abs Conv"},
    {"float64", [](TestGraph& g) { return convolved(g, filter(g, DType::kFloat64)); }, "Conv"},
    {"few_channels", [](TestGraph& g) { return convolved(g, g.weights({32, 8, 3, 3})); }, "Conv"},
    {"wider_filter", [](TestGraph& g) { return convolved(g, g.weights({32, 32, 5, 5})); }, "Conv"},
    {"strided", [](TestGraph& g) { return convolved(g, filter(g), {{"strides", Integers{2, 2}}}); },
     "Conv"},
    {"dilated", [](TestGraph& g) {
       return convolved(g, filter(g), {{"dilations", Integers{1, 2}}}); },
     "Conv"},
    {"product_of_bytes", [](TestGraph& g) {
       return call("MatMulInteger", {g.input(DType::kUInt8, {g.size("n"), 40}),
                                     g.weights(DType::kInt8, {40, 24})}); },
     "frit.ByteDotProduct"},
    {"product_of_floats", [](TestGraph& g) {
       return call("MatMul", {g.input({g.size("n"), 40}), g.weights({40, 24})}); },
     "MatMul"},
};
// clang-format on

class ChooseAlgorithms : public ::testing::TestWithParam<int> {};

TEST_P(ChooseAlgorithms, LeavesTheseOperatorsAndAddsNoGuard) {
  const AlgorithmCase& each = kAlgorithmCases[GetParam()];
  TestGraph g;
  graph::Graph& graph = g.finish_operators({each.build(g)});
  passes::choose_algorithms(graph, g.context());
  graph::verify(graph);
  EXPECT_EQ(operators_of(graph), each.operators);
  EXPECT_FALSE(g.env().has_guards());
}

INSTANTIATE_TEST_SUITE_P(Table, ChooseAlgorithms, ::testing::Range(0, count_of(kAlgorithmCases)),
                         [](const auto& each) { return kAlgorithmCases[each.param].name; });

TEST(ChooseAlgorithmsFor, ATargetWithNoAlgorithmsChangesNothing) {
  TestGraph g;
  const Handle bytes = g.input(DType::kUInt8, {g.size("m"), 40});
  graph::Graph& graph = g.finish_operators(
      {convolved(g, filter(g)), call("MatMulInteger", {bytes, g.weights(DType::kInt8, {40, 24})})});
  passes::choose_algorithms(graph, g.context({}));
  EXPECT_EQ(operators_of(graph), "Conv MatMulInteger");
}

}  // namespace
}  // namespace frit::testing
