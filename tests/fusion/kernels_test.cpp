// Small graphs, and the steps that they should become.
#include <gtest/gtest.h>

#include "cpu/schedule/scheduler.h"
#include "ops/common.h"
#include "support/comparisons.h"
#include "support/sample_graphs.h"

namespace frit::testing {
namespace {

using ops::cast;
using ops::reduce;
using ops::transpose;

struct FusionCase {
  std::string name;
  GraphCase build;
  /// The stages of each kernel, or "host", with bars between the steps.
  std::string steps;
  /// A part of the first refusal's reason.
  std::string refusal;
};

// Too wide for two projections of `x` to lie side by side.
constexpr int64_t kWide = 640;

Handle times_weights(TestGraph& g, Handle x, int64_t columns = 64) {
  return call("MatMul", {x, g.weights({x.shape().back().offset(), columns})});
}

Handle top(TestGraph& g, Handle x) { return ops::call_all("TopK", {x, g.integers({3})}, {}, 2)[0]; }

Handle as_image(Handle x) { return ops::reshape(x, {x.shape()[0], 8, 5, 5}); }

// clang-format off
const std::vector<FusionCase> kFusionCases{
    {"elementwise_chain", FRIT_GRAPH { return {call("Gelu", {(x * x) + g.weights({200})})}; }, "map"},
    {"views_are_index_arithmetic",
     FRIT_GRAPH { return {transpose(ops::slice(x, 1, 3, 50), {1, 0}) * x.like(2)}; }, "map"},
    {"shared_arithmetic_is_not_repeated",
     FRIT_GRAPH { const Handle e = call("Exp", {x}); return {e + x, e * x}; }, "map, map, map"},
    {"map_goes_into_a_reduction", FRIT_GRAPH { return {reduce(x * x, "sum", {1})}; }, "reduce"},
    {"map_follows_a_reduction",
     FRIT_GRAPH { return {call("Sqrt", {reduce(x, "sum", {1})})}; }, "reduce"},
    {"siblings_share_a_read",
     FRIT_GRAPH { return {reduce(x, "max", {1}), reduce(x, "min", {1})}; }, "reduce, reduce"},
    {"softmax", FRIT_GRAPH { return {call("Softmax", {x})}; }, "reduce, map, reduce, map"},
    {"reductions_across_each_other",
     FRIT_GRAPH { return {reduce(x - reduce(x, "max", {1}), "sum", {0})}; },
     "reduce | reduce", "no parallel axis"},
    {"product_takes_bias_and_activation",
     FRIT_GRAPH { return {call("Relu", {times_weights(g, x) + g.weights({64})})}; }, "contract"},
    {"product_leaves_transposing_to_a_copy",
     FRIT_GRAPH { return {call("Exp", {transpose(times_weights(g, x), {1, 0})})}; },
     "contract | map", "with weights"},
    {"product_decodes_a_narrow_weight",
     FRIT_GRAPH { return {call("MatMul", {x, cast(g.weights(DType::kInt8, {200, 64}), x.dtype())})}; },
     "contract"},
    {"product_with_weights_stays_alone",
     FRIT_GRAPH { return {call("Softmax", {times_weights(g, x)})}; },
     "contract | reduce, map, reduce, map", "with weights"},
    {"arithmetic_stays_before_a_product",
     FRIT_GRAPH { return {times_weights(g, call("Exp", {x}))}; }, "map | contract", "with weights"},
    {"right_operand_is_packed_in_the_kernel",
     FRIT_GRAPH { return {call("MatMul", {x, g.input({200, 100})})}; },
     "contract, map, contract"},
    {"few_rows_read_the_right_operand_in_place",
     FRIT_GRAPH { return {call("MatMul", {g.input({3, 200}), g.input({200, 100})})}; }, "contract"},
    {"many_rows_pack_the_right_operand",
     FRIT_GRAPH { return {call("MatMul", {g.input({99, 200}), g.input({200, 100})})}; },
     "map, contract"},
    {"a_large_product_stays_apart_from_a_softmax",
     FRIT_GRAPH { return {call("Softmax", {call("MatMul", {g.input({3, 300}), g.input({300, 300})})})}; },
     "contract | reduce, map, reduce, map", "may not fit in cache"},
    {"large_products_around_a_norm_are_not_attention",
     FRIT_GRAPH {
       const auto product = call("MatMul", {g.input({3, 300}), g.input({300, 300})});
       return {call("MatMul", {call("LpNormalization", {product}), g.input({300, 300})})};
     },
     "contract | reduce, map, map, map | contract", "may not fit in cache"},
    {"projections_share_a_kernel",
     FRIT_GRAPH { return {times_weights(g, x), times_weights(g, x, 7), times_weights(g, x, 30)}; },
     "contract, contract, contract"},
    {"a_projection_reads_another_at_its_own_point",
     FRIT_GRAPH { return {times_weights(g, x, kWide) * times_weights(g, x, kWide)}; },
     "contract, contract"},
    {"right_operand_comes_first",
     FRIT_GRAPH { return {call("MatMul", {x, call("Exp", {g.input({200, 100})})})}; },
     "map | contract, map, contract", "whole right operand"},
    {"padded_convolution_reads_a_copy",
     FRIT_GRAPH { return {call("Conv", {as_image(x), g.weights({16, 8, 3, 3})},
                               {{"pads", Integers{1, 1, 1, 1}}})}; },
     "map | contract | map", "batch and row axes"},
    {"depthwise_convolution_reads_in_place",
     FRIT_GRAPH { return {call("Conv", {as_image(x), g.weights({8, 1, 3, 3})},
                               {{"pads", Integers{1, 1, 1, 1}}, {"group", 8}})}; },
     "reduce"},
    {"a_pool_of_adjoining_windows_reads_a_copy_of_a_concat",
     FRIT_GRAPH { return {call("MaxPool", {ops::concat({as_image(x), g.input({x.shape()[0], 8, 5, 5})}, 1)},
                               {{"kernel_shape", Integers{2, 2}}, {"strides", Integers{2, 2}}})}; },
     "map | reduce", "whole rows"},
    {"scan_has_its_own_kernel",
     FRIT_GRAPH { return {call("CumSum", {x * x, g.scalar_integer(1)})}; },
     "map | update", "a scan or a scatter"},
    {"nothing_fuses_through_a_host_step",
     FRIT_GRAPH { return {call("Exp", {top(g, x * x)})}; }, "map | host | map"},
    {"each_host_step_follows_its_own_kernel",
     FRIT_GRAPH { return {top(g, times_weights(g, x, kWide)), top(g, times_weights(g, x, kWide))}; },
     "contract | host | contract | host"},
    {"large_values_are_used_up_before_more_are_made",
     FRIT_GRAPH {
       const std::array wide{times_weights(g, x, kWide), times_weights(g, x, kWide),
                             times_weights(g, x, kWide)};
       return {reduce(wide[0], "max", {0}), reduce(wide[1], "max", {0}), reduce(wide[2], "max", {0})};
     },
     "contract | reduce | contract | reduce | contract | reduce", "batch and row axes"},
    {"the_written_order_stays_if_no_other_is_much_better",
     FRIT_GRAPH {
       const std::array wide{times_weights(g, x, kWide), times_weights(g, x, kWide)};
       return {reduce(wide[0], "max", {0}), reduce(wide[1], "max", {0}), wide[0] * wide[1]};
     },
     "contract | contract | reduce, map | reduce", "batch and row axes"},
};
// clang-format on

class FusedSteps : public ::testing::TestWithParam<int> {};

TEST_P(FusedSteps, AreThese) {
  const FusionCase& each = kFusionCases[GetParam()];
  TestGraph g;
  g.finish(build_case(g, each.build));
  const fusion::Result fused = g.fuse();
  EXPECT_EQ(steps_of(fused.plan), each.steps);
  const std::string reason = fused.refusals.empty() ? "" : fused.refusals[0].reason;
  EXPECT_EQ(reason.empty(), each.refusal.empty()) << reason;
  EXPECT_NE(reason.find(each.refusal), std::string::npos) << reason;
}

INSTANTIATE_TEST_SUITE_P(Table, FusedSteps, ::testing::Range(0, count_of(kFusionCases)),
                         [](const auto& each) { return kFusionCases[each.param].name; });

class OneStageScheduler : public cpu::CpuScheduler {
 public:
  std::string_view why_unprofitable(const fusion::Candidate& /*candidate*/) const override {
    return "this target likes small kernels";
  }
};

TEST(Fusion, TheTargetDecidesWhatPaysAndInliningIsShared) {
  TestGraph g;
  const Handle x = g.input({g.size("n"), 200});
  const graph::Graph& graph = g.finish({call("Softmax", {x + x})});
  const fusion::Result fused = fusion::fuse(graph, g.env().facts(), {OneStageScheduler()});
  EXPECT_EQ(steps_of(fused.plan), "map | reduce | map | reduce | map");
  EXPECT_EQ(fused.refusals.at(0).reason, "this target likes small kernels");
}

}  // namespace
}  // namespace frit::testing
