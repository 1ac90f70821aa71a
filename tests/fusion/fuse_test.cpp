// Which kernels fusion makes. The code generator's tests check what the kernels compute.
#include <gtest/gtest.h>

#include "loop/printer.h"
#include "ops/common.h"
#include "runtime/bound_plan.h"
#include "support/sample_graphs.h"

namespace frit::testing {
namespace {

runtime::BoundPlan bind(const exec::ExecutionPlan& plan, const Integers& sizes) {
  static const cpu::CpuDevice device;
  static runtime::LoadedKernels kernels;  // the CPU's partition does not look inside them
  while (kernels.size() < plan.launches.size()) {
    kernels.push_back(std::make_shared<runtime::LoadedKernel>());
  }
  runtime::BoundPlan bound_plan(plan, kernels, device, 1);
  bound_plan.set_sizes(bind_sizes(sizes));
  return bound_plan;
}

TEST(Fusion, AttentionIsOneKernelWithScratchLinearInLength) {
  TestGraph g;
  const Expr batch = g.size("batch");
  g.finish({attention(g, batch, g.size("length"))});
  const exec::ExecutionPlan plan = g.fuse().plan;
  ASSERT_EQ(plan.launches.size(), 2U);
  // The first kernel finds each sequence's range of keys.
  EXPECT_EQ(stage_names(plan.launches[0].kernel), "reduce, reduce");
  const auto bytes = [&](int64_t length) { return bind(plan, {1, length}).arena_bytes(); };
  EXPECT_LE(bytes(40960), 10 * bytes(4096));
}

TEST(Fusion, HeadsThatRepeatTheirKeysAreRowsOfOneItem) {
  TestGraph g;
  const Expr length = g.size("length");
  const Handle keys = ops::expand(g.input({5, 1, length, 16}), {5, 3, length, 16});
  const Handle turned = ops::transpose(ops::reshape(keys, {15, length, 16}), {0, 2, 1});
  g.finish({call("Softmax", {call("MatMul", {g.input({15, 1, 16}), turned * turned.like(0.5)})})});
  const exec::ExecutionPlan plan = g.fuse().plan;
  ASSERT_EQ(plan.launches.size(), 1U);
  EXPECT_EQ(bind(plan, {1000}).launch(0).items, 5);
}

TEST(Fusion, ElementwiseWorkJoinsTheContractionBeforeIt) {
  TestGraph g;
  const Expr n = g.size("n");
  const Handle product = call("MatMul", {g.input({n, 16}), g.weights({16, 32})});
  const Handle split = ops::reshape(call("Gelu", {product + g.weights({32})}), {n, 4, 8});
  g.finish({split + g.input({n, 4, 8})});
  const exec::ExecutionPlan plan = g.fuse().plan;
  ASSERT_EQ(plan.launches.size(), 1U);
  EXPECT_EQ(plan.launches[0].kernel.stages.size(), 1U);
}

TEST(Fusion, SiblingsThatReadTheSameDataShareAKernel) {
  TestGraph g;
  const Handle x = g.input({g.size("n"), 100});
  g.finish({ops::reduce(x, "max", {1}), ops::reduce(x * x, "sum", {1})});
  EXPECT_EQ(g.fuse().plan.launches.size(), 1U);
}

TEST(Fusion, EqualLayersGiveEqualKernelsAndEachRefusalItsReason) {
  TestGraph g;
  Handle x = g.input({g.size("n"), 16});
  for (int layer = 0; layer < 2; ++layer)
    x = call("Relu", {call("MatMul", {x, g.weights({16, 16})})});
  g.finish({x});
  const auto [plan, refusals, callees, skipped] = g.fuse();
  ASSERT_EQ(plan.launches.size(), 2U);
  EXPECT_EQ(to_string(plan.launches[0].kernel), to_string(plan.launches[1].kernel));
  ASSERT_EQ(refusals.size(), 1U);
  EXPECT_NE(refusals[0].reason.find("weights"), std::string::npos);
}

TEST(Fusion, ScratchBuffersWithDisjointLifetimesShareSpace) {
  TestGraph g;
  Handle x = g.input({g.size("n"), 4096});
  for (int i = 0; i < 3; ++i) x = call("Softmax", {x});
  g.finish({x});
  const exec::ExecutionPlan plan = g.fuse().plan;
  ASSERT_EQ(plan.launches.size(), 1U);
  // Five whole rows pass through scratch, and no stage touches more than two of them.
  EXPECT_LE(bind(plan, {1}).launch(0).partition.scratch_bytes, (3 * 4096 * 4) + 256);
}

TEST(Fusion, LongChainIsCutIntoStagesOfBoundedSize) {
  TestGraph g;
  Handle x = g.input({g.size("n")});
  for (int i = 0; i < 1000; ++i) x = call("Abs", {x}) - x.like(i);
  g.finish({x});
  const exec::ExecutionPlan plan = g.fuse().plan;
  for (const exec::Launch& launch : plan.launches) {
    for (const loop::Stage& stage : launch.kernel.stages) EXPECT_LE(stage.body.size(), 256U);
  }
}

}  // namespace
}  // namespace frit::testing
