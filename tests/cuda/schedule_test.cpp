// The kernels that fusion makes for a GPU, and how their launches share out the work. The Python
// tests run the generated code, on the emulated driver.
#include <gtest/gtest.h>

#include "cuda/kernels/entries.h"
#include "cuda/schedule/scheduler.h"
#include "ops/common.h"
#include "support/comparisons.h"
#include "support/sample_graphs.h"

namespace frit::testing {
namespace {

using ops::cast;
using ops::reduce;
using ops::transpose;

fusion::Result fuse_for_gpu(TestGraph& g, const std::vector<Handle>& outputs) {
  const graph::Graph& graph = g.finish(outputs, cuda::target_info());
  return fusion::fuse(graph, g.env().facts(), {cuda::CudaScheduler()});
}

struct GpuCase {
  std::string name;
  GraphCase build;
  std::string steps;
  /// A part of the first refusal's reason.
  std::string refusal;
};

constexpr const char* kAttention = "contract, reduce, map, reduce, map, contract";
constexpr const char* kApart = "contract | reduce, map, reduce, map | contract";

// The scores of all of x's rows against each other, in heads of `size`.
Handle scores_of(Handle x, int64_t size = 40) {
  const Handle heads = transpose(ops::reshape(x, {x.shape()[0], 200 / size, size}), {1, 0, 2});
  return call("MatMul", {heads, transpose(heads, {0, 2, 1})});
}

Handle weigh(TestGraph& g, Handle weights) {
  return call("MatMul", {weights, g.input({weights.shape()[0], weights.shape()[2], 24})});
}

Handle softmax(Handle x) { return call("Softmax", {x}); }

// clang-format off
const std::vector<GpuCase> kGpuCases{
    {"softmax", FRIT_GRAPH { return {softmax(x)}; }, "reduce, map, reduce, map"},
    {"product_reads_its_right_operand_in_place",
     FRIT_GRAPH { return {call("Relu", {call("MatMul", {x, g.input({200, 100})})})}; }, "contract"},
    {"arithmetic_stays_before_a_product",
     FRIT_GRAPH { return {call("MatMul", {call("Exp", {x}), g.input({200, 8})})}; },
     "map | contract", "tile by tile"},
    {"a_long_reduction_with_few_results_is_in_parts",
     FRIT_GRAPH { return {reduce(x * x, "mean", {0})}; }, "reduce | reduce", "split among blocks"},
    {"a_long_reduction_of_two_rows_is_in_parts",
     FRIT_GRAPH { return {reduce(g.input({2, x.shape()[0]}), "sum", {1})}; }, "reduce | reduce", "split among blocks"},
    {"maps_that_share_only_a_batch_stay_apart",
     FRIT_GRAPH {
       const Handle e = call("Exp", {g.input({2, 512, 512})});
       return {e + transpose(e, {0, 2, 1})};
     },
     "map | map", "too few parallel axes"},
    {"attention", FRIT_GRAPH { return {weigh(g, softmax(scores_of(x)))}; }, kAttention},
    {"attention_that_zeroes_hidden_rows",
     FRIT_GRAPH { return {attention(g, 2, x.shape()[0])}; }, kAttention},
    {"attention_spelled_by_hand",
     FRIT_GRAPH {
       const Handle scores = scores_of(x);
       const Handle weights = call("Exp", {scores - reduce(scores, "max", {2})});
       return {weigh(g, weights / reduce(weights, "sum", {2}))};
     },
     kAttention},
    {"weights_that_are_an_output_are_stored",
     FRIT_GRAPH { const Handle weights = softmax(scores_of(x)); return {weigh(g, weights), weights}; },
     kApart, "needed in memory"},
    {"squared_weights_have_no_running_form",
     FRIT_GRAPH { const Handle weights = softmax(scores_of(x)); return {weigh(g, weights * weights)}; },
     kApart, "do not all fit"},
    {"weights_that_are_masked_afterwards_have_no_running_form",
     FRIT_GRAPH { return {weigh(g, softmax(scores_of(x)) * g.input({x.shape()[0]}))}; },
     kApart, "do not all fit"},
    {"softmax_over_the_queries_is_no_attention",
     FRIT_GRAPH { return {weigh(g, call("Softmax", {scores_of(x)}, {{"axis", int64_t{1}}}))}; },
     kApart, "batch and row axes"},
    {"large_heads_do_not_fit_in_registers",
     FRIT_GRAPH { return {weigh(g, softmax(scores_of(x, 200)) )}; }, kApart, "up to 128"},
};
// clang-format on

class GpuSteps : public ::testing::TestWithParam<int> {};

TEST_P(GpuSteps, AreThese) {
  const GpuCase& each = kGpuCases[GetParam()];
  TestGraph g;
  const fusion::Result fused = fuse_for_gpu(g, build_case(g, each.build));
  EXPECT_EQ(steps_of(fused.plan), each.steps);
  const std::string reason = fused.refusals.empty() ? "" : fused.refusals[0].reason;
  EXPECT_EQ(reason.empty(), each.refusal.empty()) << reason;
  EXPECT_NE(reason.find(each.refusal), std::string::npos) << reason;
}

INSTANTIATE_TEST_SUITE_P(Table, GpuSteps, ::testing::Range(0, count_of(kGpuCases)),
                         [](const auto& each) { return kGpuCases[each.param].name; });

class GpuKernels : public ::testing::TestWithParam<int> {};

TEST_P(GpuKernels, MeanWhatTheUnfusedPrimitivesDo) {
  const SampleGraph& sample = sample_graphs()[GetParam()];
  const auto build = [&](TestGraph& g) {
    const Expr m = g.size("m");
    return sample.build(g, m, g.size("n"));
  };
  TestGraph g;
  const exec::ExecutionPlan plan = fuse_for_gpu(g, build(g)).plan;
  TestGraph plain;
  plain.finish(build(plain));
  const GuardedProgram fused(plan);
  const GuardedProgram unfused(plain.fuse({.fuse = false}).plan);

  Random random(GetParam());
  for (const Integers& numbers : {Integers{0, 5}, Integers{1, 1}, Integers{3, 9}}) {
    const sym::Bindings sizes = bind_sizes(numbers);
    const std::vector<Tensor> inputs =
        map_to_vector(g.graph().inputs, [&](const graph::Port& port) {
          const graph::Type& type = g.graph()[port.value].type;
          return random_tensor(type.dtype, sym::evaluate(type.shape, sizes), random);
        });
    const std::vector<Tensor> wanted = unfused.run(inputs, sizes);
    const std::vector<Tensor> found = fused.run(inputs, sizes);
    for (int i = 0; i < count_of(wanted); ++i) {
      ASSERT_TRUE(agree(found[i], wanted[i], sample.tolerance)) << "in output " << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Samples, GpuKernels, ::testing::Range(0, count_of(sample_graphs())),
                         [](const auto& each) { return sample_graphs()[each.param].name; });

// The PTX of the last kernel.
std::string ptx_of(TestGraph& g, Handle output) {
  return cuda::Entries(fuse_for_gpu(g, {output}).plan.launches.back().kernel)
      .generate(target::Listing::kAssembly);
}

bool has(const std::string& ptx, std::string_view instruction) {
  return ptx.find(instruction) != std::string::npos;
}

std::string second_layer(DType dtype) {
  TestGraph g;
  const Handle hidden =
      call("MatMul", {g.input(dtype, {g.size("n"), 64}), g.weights(dtype, {64, 64})});
  return ptx_of(g, call("MatMul", {call("Tanh", {hidden}), g.weights(dtype, {64, 64})}));
}

TEST(GpuCode, NarrowProductsTakeMatrixInstructionsAndFloat32DoesNot) {
  EXPECT_TRUE(
      has(second_layer(DType::kFloat16), "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"));
  EXPECT_TRUE(
      has(second_layer(DType::kBFloat16), "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"));
  EXPECT_FALSE(has(second_layer(DType::kFloat32), "mma.sync"));
  TestGraph g;
  const Handle bytes = call("MatMulInteger", {g.input(DType::kUInt8, {g.size("n"), 64}),
                                              g.weights(DType::kInt8, {64, 64})});
  EXPECT_TRUE(has(ptx_of(g, bytes), "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32"));
}

TEST(GpuCode, OnlyIntegersAreScatteredAtomically) {
  for (const DType dtype : {DType::kInt64, DType::kFloat32}) {
    TestGraph g;
    const Expr n = g.size("n");
    const Handle sums = call(
        "ScatterElements", {g.input(dtype, {9}), g.input(DType::kInt64, {n}), g.input(dtype, {n})},
        {{"reduction", std::string("add")}});
    EXPECT_EQ(has(ptx_of(g, sums), "atom."), dtype == DType::kInt64);
  }
}

cuda::Geometry geometry_at(const exec::Launch& launch, const Integers& sizes) {
  return cuda::Entries(launch.kernel).geometry(sym::evaluate(launch.sizes, bind_sizes(sizes)));
}

TEST(GpuGeometry, AProductTakesTheLargestTileThatKeepsTheGpuBusy) {
  TestGraph g;
  const Handle x = cast(g.input({g.size("n"), 64}), DType::kFloat16);
  const exec::Launch launch =
      fuse_for_gpu(g, {call("MatMul", {x, g.weights(DType::kFloat16, {64, 768})})})
          .plan.launches.back();
  EXPECT_EQ(geometry_at(launch, {4096}).blocks, (4096 / 128) * (768 / 128));
  EXPECT_EQ(geometry_at(launch, {1024}).blocks, (1024 / 64) * (768 / 64));
  EXPECT_EQ(geometry_at(launch, {64}).blocks, (64 / 32) * (768 / 32));
  // One row has a team for each column, with one vector of the depth for each member.
  EXPECT_EQ(geometry_at(launch, {1}).team, 64 / 8);
}

TEST(GpuGeometry, ARowThatSharedMemoryCannotHoldGoesToGlobalMemory) {
  TestGraph g;
  const Expr rows = g.size("rows");
  const exec::Launch launch =
      fuse_for_gpu(g, {softmax(g.input({rows, g.size("length")}))}).plan.launches.at(0);
  for (int64_t length = 1; length < 1'000'000; length += 1 + (length / 8)) {
    const cuda::Geometry geometry = geometry_at(launch, {100'000, length});
    EXPECT_LE(geometry.shared_bytes, cuda::kMaxSharedBytes);
    EXPECT_GE(std::max(geometry.shared_bytes, geometry.scratch_bytes), length * 4);
    EXPECT_LE(geometry.blocks * geometry.scratch_bytes, 1100 * length + 100'000);
  }
}

}  // namespace
}  // namespace frit::testing
