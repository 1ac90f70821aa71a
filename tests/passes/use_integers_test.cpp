// Which operators use-integers rewrites, and why it leaves the others. The Python tests check the
// results.
#include <gtest/gtest.h>

#include "graph/verifier.h"
#include "ops/common.h"
#include "passes/passes.h"
#include "support/test_graph.h"

namespace frit::testing {
namespace {

struct IntegerCase {
  std::string name;
  Handle (*build)(TestGraph&);
  /// An operator that the graph has afterwards.
  std::string wanted;
  /// A part of the reason, if the rule refuses.
  std::string refusal;
};

Handle real(TestGraph& g, double value) {
  return g.builder().scalar(Scalar::from_real(DType::kFloat32, value));
}

Handle per_tensor(TestGraph& g, Handle bytes, double scale = 0.5) {
  return call("DequantizeLinear", {bytes, real(g, scale)});
}

Handle per_axis(TestGraph& g, Handle bytes, int64_t axis) {
  return call("DequantizeLinear", {bytes, g.weights({bytes.shape()[axis].offset()})},
              {{"axis", axis}});
}

Handle byte_image(TestGraph& g) { return g.input(DType::kUInt8, {g.size("n"), 16, 9, 9}); }
Handle byte_filter(TestGraph& g) { return g.weights(DType::kInt8, {16, 16, 3, 3}); }
Handle byte_rows(TestGraph& g, int64_t depth = 40) {
  return g.input(DType::kInt8, {g.size("n"), depth});
}
Handle byte_matrix(TestGraph& g, int64_t depth = 40) {
  return g.weights(DType::kInt8, {depth, 40});
}

Handle max_pool(Handle x, int64_t pad = 1) {
  return call("MaxPool", {x}, {{"kernel_shape", Integers{3, 3}}, {"pads", Integers(4, pad)}});
}

Handle packed_product(TestGraph& g, Handle packed, int64_t block_size, int64_t level) {
  return call("com.microsoft.MatMulNBits",
              {g.input({g.size("n"), 1024}), packed, g.weights({8 * 1024 / block_size})},
              {{"K", 1024}, {"N", 8}, {"block_size", block_size}, {"accuracy_level", level}});
}

Handle packed_weights(TestGraph& g) { return g.weights(DType::kUInt8, {8 * 512}); }

Handle quantized_sum(TestGraph& g, double scale) {
  const Handle x = byte_image(g);
  const Handle zero_point = g.builder().scalar(Scalar::from_integer(DType::kUInt8, 100));
  const Handle sum = per_tensor(g, x) + call("DequantizeLinear", {x, real(g, 0.25), zero_point});
  return call("QuantizeLinear", {call("Relu", {sum}), real(g, scale)});
}

// clang-format off
const std::vector<IntegerCase> kIntegerCases{
    {"conv", [](TestGraph& g) {
       return call("Conv", {per_tensor(g, byte_image(g)), per_axis(g, byte_filter(g), 0)}); },
     "ConvInteger"},
    {"conv_with_scales_on_its_input_channels", [](TestGraph& g) {
       return call("Conv", {per_tensor(g, byte_image(g)), per_axis(g, byte_filter(g), 1)}); },
     "Conv", "not along the output channels"},
    {"conv_of_an_image_with_many_scales", [](TestGraph& g) {
       return call("Conv", {per_axis(g, byte_image(g), 1), per_tensor(g, byte_filter(g))}); },
     "Conv", "more than one scale"},
    {"conv_with_a_float_filter", [](TestGraph& g) {
       return call("Conv", {per_tensor(g, byte_image(g)), g.weights({16, 16, 3, 3})}); },
     "Conv", "not dequantised"},
    {"conv_of_a_float_image", [](TestGraph& g) {
       return call("Conv", {g.input({1, 16, 9, 9}), per_tensor(g, byte_filter(g))}); },
     "Conv"},
    {"conv_transpose", [](TestGraph& g) {
       return call("ConvTranspose", {per_tensor(g, byte_image(g)), per_axis(g, byte_filter(g), 1)}); },
     "frit.ConvTransposeInteger"},
    {"conv_transpose_with_scales_on_its_input_channels", [](TestGraph& g) {
       return call("ConvTranspose", {per_tensor(g, byte_image(g)), per_axis(g, byte_filter(g), 0)}); },
     "ConvTranspose", "not along the output channels"},
    {"matmul", [](TestGraph& g) {
       return call("MatMul", {per_tensor(g, byte_rows(g)), per_axis(g, byte_matrix(g), 1)}); },
     "frit.ByteProduct"},
    {"matmul_of_a_flattened_image", [](TestGraph& g) {
       return call("MatMul", {call("Flatten", {per_tensor(g, byte_image(g))}),
                              per_tensor(g, byte_matrix(g, 16 * 9 * 9))}); },
     "frit.ByteProduct"},
    {"matmul_with_scales_on_its_inner_axis", [](TestGraph& g) {
       return call("MatMul", {per_tensor(g, byte_rows(g)), per_axis(g, byte_matrix(g), 0)}); },
     "MatMul", "rows and columns"},
    {"matmul_whose_transpose_moves_the_scales_inward", [](TestGraph& g) {
       return call("MatMul", {per_tensor(g, byte_rows(g)),
                              call("Transpose", {per_axis(g, byte_matrix(g), 1)})}); },
     "MatMul", "rows and columns"},
    {"matmul_too_deep_for_int32", [](TestGraph& g) {
       return call("MatMul", {per_tensor(g, byte_rows(g, 33026)), per_tensor(g, byte_matrix(g, 33026))}); },
     "MatMul", "int32"},
    {"gemm_with_transposed_weights", [](TestGraph& g) {
       return call("Gemm", {per_tensor(g, byte_rows(g)), per_axis(g, byte_matrix(g), 0)}, {{"transB", 1}}); },
     "frit.ByteProduct"},
    {"max_pool", [](TestGraph& g) { return max_pool(per_tensor(g, byte_image(g))); }, "MaxPool Cast"},
    {"max_pool_with_a_negative_scale", [](TestGraph& g) {
       return max_pool(per_tensor(g, byte_image(g), -0.5)); },
     "DequantizeLinear", "positive scale"},
    {"max_pool_with_windows_of_padding", [](TestGraph& g) {
       return max_pool(per_tensor(g, byte_image(g)), 3); },
     "DequantizeLinear", "only padding"},
    {"quantize_after_a_quantised_operator", [](TestGraph& g) {
       return call("QuantizeLinear", {call("Exp", {per_tensor(g, byte_image(g))}), real(g, 0.3)}); },
     "frit.RoundToBytes"},
    {"quantize_of_a_sum", [](TestGraph& g) { return quantized_sum(g, 0.3); },
     "frit.MulAdd frit.RoundToBytes"},
    {"quantize_of_a_sum_whose_terms_could_cancel", [](TestGraph& g) { return quantized_sum(g, 1e-5); },
     "Relu Mul"},
    {"packed_product_at_level_4", [](TestGraph& g) { return packed_product(g, packed_weights(g), 32, 4); },
     "frit.ByteMatMulNBits"},
    {"packed_product_at_level_3", [](TestGraph& g) { return packed_product(g, packed_weights(g), 32, 3); },
     "com.microsoft.MatMulNBits"},
    {"packed_product_with_long_blocks", [](TestGraph& g) { return packed_product(g, packed_weights(g), 1024, 4); },
     "com.microsoft.MatMulNBits", "too long"},
    {"packed_product_of_an_input", [](TestGraph& g) {
       return packed_product(g, g.input(DType::kUInt8, {8 * 512}), 32, 4); },
     "com.microsoft.MatMulNBits", "not a plain constant"},
    {"quantize_of_floats", [](TestGraph& g) {
       return call("QuantizeLinear", {call("Exp", {g.input({100})}), real(g, 0.3)}); },
     "QuantizeLinear"},
};
// clang-format on

class UseIntegers : public ::testing::TestWithParam<int> {};

TEST_P(UseIntegers, RewritesOrSaysWhyNot) {
  const IntegerCase& each = kIntegerCases[GetParam()];
  TestGraph g;
  graph::Graph& graph = g.finish_operators({each.build(g)});
  passes::use_integers(graph, g.context());
  graph::verify(graph);
  const std::string operators = " " + operators_of(graph) + " ";
  EXPECT_NE(operators.find(" " + each.wanted + " "), std::string::npos) << operators;
  const std::string reason = g.rule_refusals.empty() ? "" : g.rule_refusals[0].reason;
  EXPECT_EQ(reason.empty(), each.refusal.empty()) << reason;
  EXPECT_NE(reason.find(each.refusal), std::string::npos) << reason;
}

INSTANTIATE_TEST_SUITE_P(Table, UseIntegers, ::testing::Range(0, count_of(kIntegerCases)),
                         [](const auto& each) { return kIntegerCases[each.param].name; });

}  // namespace
}  // namespace frit::testing
