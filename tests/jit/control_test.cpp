// Case and While, which ONNX cannot spell, and what only C++ can see of a loop.
#include <gtest/gtest.h>

#include "base/ranges.h"
#include "support/allocations.h"
#include "support/source_graph.h"
#include "support/test_graph.h"

namespace frit::testing {
namespace {

using Step = std::function<ValueId(SourceGraph&, ValueId counter, ValueId value)>;

// Takes `count` and the vector `x`, and applies `step` that many times.
std::unique_ptr<jit::Module> repeating(const Step& step, const Options& options = {}) {
  SourceGraph g;
  const ValueId count = g.input("count", DType::kInt64, {});
  const ValueId x = g.input("x", DType::kFloat32, {"n"});
  const auto body = [&](SourceGraph& inner, const Values& in) {
    return Values{inner.op("Add", {in[0], inner.integer(1)}), step(inner, in[0], in[1])};
  };
  const auto test = [](SourceGraph& inner, const Values& in) {
    return Values{inner.op("Less", {in[0], in[2]})};
  };
  return g.compile(
      {g.control("frit.While", {g.integer(0), x}, {{2, {}, body}, {2, {count}, test}})[1]},
      options);
}

std::vector<double> run(jit::Module& model, int64_t count, const std::vector<double>& x) {
  return values_of(model.run({integer_tensor(count), tensor_of(DType::kFloat32, x)}).outputs[0]);
}

SourceGraph::Body applying(ValueId x, std::string_view op) {
  return {0, {x}, [op](SourceGraph& g, const Values& in) { return Values{g.op(op, {in[0]})}; }};
}

ValueId doubled(SourceGraph& g, ValueId /*counter*/, ValueId x) { return g.op("Add", {x, x}); }

ValueId joined(SourceGraph& g, ValueId /*counter*/, ValueId x) {
  return g.op("Concat", {x, x}, {{"axis", 0}});
}

// Negates, takes the magnitude, squares, and so on round.
ValueId in_turn(SourceGraph& g, ValueId counter, ValueId x) {
  const auto square = [](SourceGraph& inner, const Values& in) {
    return Values{inner.op("Mul", {in[0], in[0]})};
  };
  return g.control("frit.Case", {g.op("Mod", {counter, g.integer(3)})},
                   {applying(x, "Neg"), applying(x, "Abs"), {0, {x}, square}})[0];
}

ValueId by_data(SourceGraph& g, ValueId /*counter*/, ValueId x) {
  const ValueId least = g.op("ReduceMin", {x}, {{"keepdims", 0}});
  return g.control("frit.Cond", {least}, {applying(x, "Exp"), applying(x, "Neg")})[0];
}

ValueId plus_own_entry(SourceGraph& g, ValueId counter, ValueId x) {
  const ValueId axes = g.constant(tensor_of(DType::kInt64, {0}));
  const ValueId start = g.op("Unsqueeze", {g.op("Mod", {counter, g.integer(3)}), axes});
  return g.op("Add", {x, g.op("Slice", {x, start, g.op("Add", {start, g.integer(1)})})});
}

ValueId through_a_cut(SourceGraph& g, ValueId /*counter*/, ValueId x) {
  const ValueId places =
      g.op("Cast", {g.op("NonZero", {g.op("Unique", {x})})}, {{"to", DType::kFloat32}});
  return g.op("Max", {x, g.op("ReduceMin", {places}, {{"keepdims", 0}})});
}

ValueId nested(SourceGraph& g, ValueId /*counter*/, ValueId x) {
  const auto body = [](SourceGraph& inner, const Values& in) {
    return Values{inner.op("Sub", {in[0], inner.integer(1)}), inner.op("Neg", {in[1]})};
  };
  const auto test = [](SourceGraph&, const Values& in) { return Values{in[0]}; };
  return g.control("frit.While", {g.integer(3), x}, {{2, {}, body}, {2, {}, test}})[1];
}

TEST(While, RunsAsOftenAsItsTestSays) {
  const auto model = repeating(doubled);
  EXPECT_EQ(run(*model, 0, {1, 3}), (std::vector<double>{1, 3}));
  EXPECT_EQ(run(*model, 4, {1, 3, 5}), (std::vector<double>{16, 48, 80}));
  EXPECT_EQ(run(*model, 2, {}), std::vector<double>{});
  EXPECT_EQ(model->compilations(), 3);  // the model, the test and the body
}

TEST(While, CarriesValuesThatGrow) {
  const auto model = repeating(joined);
  EXPECT_EQ(run(*model, 2, {1, 2}), (std::vector<double>{1, 2, 1, 2, 1, 2, 1, 2}));
  EXPECT_EQ(run(*model, 17, {7}), std::vector<double>(1 << 17, 7));
  EXPECT_EQ(model->compilations(), 3);
}

TEST(While, Nests) { EXPECT_EQ(run(*repeating(nested), 5, {1, -2}), (std::vector<double>{-1, 2})); }

TEST(Case, InALoopMayChooseAnotherBranchEachTime) {
  for (const Options& options : {Options{}, {.max_variants = 2}, {.optimize = false}}) {
    const auto model = repeating(in_turn, options);
    EXPECT_EQ(run(*model, 1, {2, -3}), (std::vector<double>{-2, 3}));
    EXPECT_EQ(run(*model, 7, {2, -3}), (std::vector<double>{-16, -81}));
  }
}

TEST(Case, WithMoreBranchesThanVariantsSettles) {
  SourceGraph g;
  std::vector<SourceGraph::Body> branches(20);
  for (int i = 0; i < 20; ++i) branches[i] = giving(100 + i);
  const auto model = g.compile(g.control("frit.Case", {g.input("i", DType::kInt32, {})}, branches));
  for (int i = 0; i < 60; ++i) {
    const Tensor index = scalar_tensor(Scalar::from_integer(DType::kInt32, i % 20));
    EXPECT_EQ(run_to_integer(*model, {index}), 100 + (i % 20));
  }
  EXPECT_EQ(model->compilations(),
            8 + 13);  // the model's variants, and the branches that no variant chose
}

TEST(Case, BranchesMayDifferInRank) {
  for (const Options& options : {Options{}, {.max_variants = 1}}) {
    SourceGraph g;
    const ValueId index = g.input("i", DType::kInt64, {});
    const ValueId x = g.input("x", DType::kFloat32, {"n"});
    const auto total = [](SourceGraph& inner, const Values& in) {
      return Values{inner.op("ReduceSum", {in[0]}, {{"keepdims", 0}})};
    };
    const Values y = g.control("frit.Case", {index}, {{0, {x}, total}, applying(x, "Abs")});
    const auto model = g.compile({g.op("Neg", y)}, options);
    EXPECT_EQ(run(*model, 0, {1, -4}), std::vector<double>{3});
    EXPECT_EQ(run(*model, 1, {1, -4}), (std::vector<double>{-1, -4}));
  }
}

TEST(Loop, AnIterationAtSteadySizesAllocatesNothing) {
  int position = 0;
  for (const Step& step :
       {Step(doubled), {in_turn}, {by_data}, {plus_own_entry}, {through_a_cut}, {nested}}) {
    const auto model = repeating(step);
    const auto allocations = [&](int64_t count) {
      const int64_t before = allocations_so_far();
      run(*model, count, {1, 2, 3});
      return allocations_so_far() - before;
    };
    const int64_t while_compiling = allocations(10);
    const int64_t few = allocations(10);
    EXPECT_GT(while_compiling, few);
    EXPECT_EQ(allocations(1000), few) << "step " << position++;
  }
}

TEST(Closure, KeepsATransposedWeightConstant) {
  SourceGraph g;
  Random random(1);
  const ValueId x = g.input("x", DType::kFloat32, {"n", 40});
  const ValueId weights =
      g.op("Transpose", {g.constant(random_tensor(DType::kFloat32, {50, 40}, random))});
  const auto model = g.compile({g.op("MatMul", {g.op("Unique", {x}, {{"axis", 0}}), weights})});
  model->run({random_tensor(DType::kFloat32, {3, 40}, random)});

  const runtime::Program& program = model->main().variants()[0]->program;
  EXPECT_TRUE(program.plan().launches.empty());
  const auto& rest = dynamic_cast<const jit::Function&>(*program.callees()[0]);
  EXPECT_TRUE(
      std::ranges::any_of(rest.variants()[0]->compiled.plan.arrays,
                          [](const exec::Array& array) { return array.packing.has_value(); }));
}

}  // namespace
}  // namespace frit::testing
