// Branches and loops in a graph that is built in code.
#include <gtest/gtest.h>

#include <cmath>
#include <stdexcept>

#include "support/built_graph.h"

namespace frit::testing {
namespace {

using enum DType;
using Carried = std::vector<Value>;

Branch giving(const Operand& operand) {
  return [operand] { return Operands{operand}; };
}

Value one_if(const Value& condition) { return cond(condition, giving(1), giving(0))[0]; }

Value twice(const Value& x) { return call("Concat", {x, x}, {{"axis", 0}})[0]; }

TEST(BuiltControlFlow, SpellsTheTruthTableInOnnxUnlessTheRankIsUnknown) {
  struct Row {
    std::optional<Sizes> shape;
    Texts ops;
    Tensor truthy;
    Tensor falsy;
  };
  const std::vector<Row> rows{
      {Sizes{}, {"If"}, tensor_of(kBool, {}, {1}), tensor_of(kBool, {}, {0})},
      {Sizes{}, {"Cast", "If"}, tensor_of(kFloat32, {}, {NAN}), tensor_of(kFloat32, {}, {-0.0})},
      {Sizes{}, {"Cast", "If"}, tensor_of(kInt64, {}, {0x1p32}), tensor_of(kInt64, {}, {0})},
      {Sizes{"n"},
       {"Size", "Greater", "If"},
       tensor_of(kBool, {1}, {0}),
       tensor_of(kBool, {0}, {})},
      {std::nullopt, {"frit.Cond"}, tensor_of(kInt8, {1}, {0}), tensor_of(kInt8, {}, {0})},
  };
  for (const Row& row : rows) {
    Graph g;
    g.output("y", one_if(g.input("c", row.truthy.dtype(), row.shape)));
    EXPECT_EQ(ops_of(g), row.ops);
    for (const Model& model : {compile(g), load(g.to_bytes())}) {
      EXPECT_EQ(elements_of(model.run({{"c", row.truthy}})[0].tensor), Reals{1});
      EXPECT_EQ(elements_of(model.run({{"c", row.falsy}})[0].tensor), Reals{0});
    }
  }
}

TEST(BuiltControlFlow, MergesTheTypesOfBranches) {
  Graph g;
  const Value c = g.input("c", kBool, Sizes{});
  const Value x = g.input("x", kFloat16, Sizes{"n", 3});
  const auto or_x = [&](const Branch& other) { return cond(c, other, giving(x))[0]; };
  EXPECT_EQ(or_x([&] { return Operands{twice(x)}; }).shape(), (Sizes{"If.shape[0]", 3}));
  EXPECT_EQ(or_x([&] { return Operands{-x}; }).shape(), (Sizes{"n", 3}));
  EXPECT_EQ(or_x(giving(0)).dtype(), kFloat16);
  EXPECT_FALSE(or_x(giving(0)).shape());
  EXPECT_THROW(or_x(giving(c)), ModelError);
  EXPECT_THROW(or_x([&] { return Operands{x, x}; }), ModelError);
}

TEST(BuiltControlFlow, KeepsWhatABodyRequiresInsideIt) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{"n"});
  const auto dot = [&](int64_t size) {
    return [&x, size] {
      return Operands{call("MatMul", {x, tensor_of(kFloat32, {size}, {1, 2, 3})})[0]};
    };
  };
  const Value y = cond(g.input("c", kBool, Sizes{}), dot(2), dot(3))[0];
  EXPECT_EQ((-x).shape(), Sizes{"n"});
  EXPECT_EQ(
      evaluate(y, {{"x", tensor_of(kFloat32, {2}, {1, 1})}, {"c", tensor_of(kBool, {}, {1})}}),
      Reals{3});
}

TEST(BuiltControlFlow, RefusesAValueOrANodeOutsideItsBody) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{});
  std::optional<Value> inner;
  const Branch leaking = [&] { return Operands{inner.emplace(-x)}; };
  EXPECT_THROW(cond(x, leaking, [&] { return Operands{*inner}; }), InputError);
  const Value y = cond(x, leaking, giving(x))[0];
  EXPECT_THROW(*inner + 1, InputError);
  EXPECT_THROW(g.output("y", *inner), InputError);
  EXPECT_THROW(y.node()->run_after(*inner->node()), InputError);
  EXPECT_THROW(
      cond(x, [&] { return Operands{g.input("z", kFloat32, Sizes{})}; }, giving(x)), InputError);
}

TEST(BuiltControlFlow, ABodyThatThrowsLeavesTheGraphAsItWas) {
  Graph g;
  const Value x = -g.input("x", kFloat32, Sizes{});
  g.output("y", x);
  const std::vector<std::byte> before = g.to_bytes();
  std::optional<Value> lost;
  const Branch failing = [&]() -> Operands {
    lost = one_if(x + 1);
    x.node()->set_tag("seen", 1);
    throw std::logic_error("the user's own");
  };
  EXPECT_THROW(cond(x, giving(1), failing), std::logic_error);
  EXPECT_THROW(while_loop([](const Carried&) { return true; },
                          [&](const Carried&) { return failing(); }, {x}),
               std::logic_error);
  EXPECT_EQ(g.to_bytes(), before);
  EXPECT_EQ(ops_of(g), Texts{"Neg"});
  EXPECT_THROW(*lost + 1, InputError);
  EXPECT_THROW(lost->node()->set_tag("seen", 1), InputError);
  EXPECT_EQ((x + 1).node()->name(), "Add");
}

TEST(BuiltControlFlow, CasePicksTheLastBranchForAnyOtherIndex) {
  for (const int count : {1, 2, 5}) {
    Graph g;
    const Value index = g.input("index", kInt8, Sizes{});
    std::vector<Branch> branches(count);
    for (int i = 0; i < count; ++i)
      branches[i] = [&, i] { return Operands{(index * 0) + i, index}; };
    const Carried results = case_of(index, branches);
    g.output("branch", results[0]);
    g.output("same", results[1]);
    for (const Model& model : {compile(g), load(g.to_bytes())}) {
      for (int i = -2; i <= count; ++i) {
        const auto outputs = model.run({{"index", tensor_of(kInt8, {}, {1.0 * i})}});
        EXPECT_EQ(elements_of(outputs[0].tensor)[0], i >= 0 && i < count ? i : count - 1);
        EXPECT_EQ(elements_of(outputs[1].tensor)[0], i);
      }
    }
    EXPECT_THROW(case_of(index, {}), InputError);
    EXPECT_THROW(case_of(index > 0, branches), ModelError);
    EXPECT_THROW(case_of(twice(call("Unsqueeze", {index, 0})[0]), branches), ModelError);
  }
}

TEST(BuiltControlFlow, ALoopKeepsTheSizesThatItsBodyKeeps) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{"n", 1});
  // The last value changes its size only in the second iteration.
  const Carried results =
      while_loop([](const Carried& v) { return v[0]; },
                 [&](const Carried& v) { return Operands{v[0] - 1, v[1] + x, twice(v[2]), v[2]}; },
                 {2, x, x, x});
  EXPECT_EQ(results[0].dtype(), kInt64);
  EXPECT_EQ(results[1].shape(), (Sizes{"n", 1}));
  EXPECT_EQ(results[2].shape(), (Sizes{"While:2.shape[0]", 1}));
  EXPECT_EQ(results[3].shape(), (Sizes{"While:3.shape[0]", 1}));
  const Inputs inputs{{"x", tensor_of(kFloat32, {1, 1}, {5})}};
  EXPECT_EQ(evaluate(results[1], inputs), Reals{15});
  EXPECT_EQ(evaluate(results[3], inputs), (Reals{5, 5}));
}

TEST(BuiltControlFlow, ALoopRefusesABodyThatDoesNotFitItsValues) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{3});
  const auto repeat = [&](const std::function<Operands(const Carried&)>& body) {
    while_loop([](const Carried&) { return false; }, body, {x});
  };
  EXPECT_THROW(repeat([](const Carried& v) { return Operands{v[0], v[0]}; }), ModelError);
  EXPECT_THROW(repeat([](const Carried& v) { return Operands{v[0] < 0}; }), ModelError);
  EXPECT_THROW(repeat([](const Carried&) { return Operands{0}; }), ModelError);
  EXPECT_THROW(repeat([](const Carried& v) { return Operands{v[0] + wavy({4})}; }), ModelError);
  EXPECT_TRUE(g.nodes().empty());
}

TEST(BuiltControlFlow, ABranchInALoopNeedNotSuitTheFirstIteration) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{1});
  const Tensor weight = tensor_of(kFloat32, {2, 3}, {1, 2, 3, 4, 5, 6});
  const auto size = [](const Value& v) { return call("Size", {v})[0]; };
  const auto body = [&](const Carried& v) {
    const Branch widen = [&] { return Operands{call("MatMul", {v[0], weight})[0]}; };
    return Operands{cond(size(v[0]) > 1, widen, [&] { return Operands{twice(v[0])}; })[0]};
  };
  const Value y = while_loop([&](const Carried& v) { return size(v[0]) < 3; }, body, {x})[0];
  EXPECT_EQ(y.shape(), Sizes{"While.shape[0]"});
  EXPECT_EQ(evaluate(y, {{"x", tensor_of(kFloat32, {1}, {1})}}), (Reals{5, 7, 9}));
}

TEST(BuiltControlFlow, RefusesEndlessNesting) {
  Graph g;
  const Value c = g.input("c", kBool, Sizes{});
  Branch deeper;
  deeper = [&] { return Operands{cond(c, deeper, giving(0))[0]}; };
  EXPECT_THROW(deeper(), ResourceError);
  EXPECT_TRUE(g.nodes().empty());
}

}  // namespace
}  // namespace frit::testing
