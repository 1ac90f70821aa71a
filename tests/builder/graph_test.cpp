// Building a graph in code: what each call infers, and what it refuses.
#include <gtest/gtest.h>

#include "support/built_graph.h"

namespace frit::testing {
namespace {

using enum DType;

TEST(GraphState, InfersShapesAsFormulasOfTheInputs) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{"batch", 4});
  const Value y = g.input("y", kFloat32, Sizes{"batch", 1});
  EXPECT_EQ((x + y).shape(), (Sizes{"batch", 4}));
  EXPECT_EQ(call("Concat", {x, x}, {{"axis", 0}})[0].shape(), (Sizes{"2*batch", 4}));
  EXPECT_EQ(call("MatMul", {x, wavy({4, 3})})[0].shape(), (Sizes{"batch", 3}));
  EXPECT_EQ((x < y).dtype(), kBool);
  EXPECT_EQ(g.input("z", kInt8, Sizes{"", -1}).shape(), (Sizes{"z.shape[0]", "z.shape[1]"}));
}

TEST(GraphState, FollowsArithmeticOnShapes) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{"n", 3});
  const Value doubled = call("Shape", {x})[0] * 2;
  EXPECT_EQ(call("ConstantOfShape", {doubled})[0].shape(), (Sizes{"2*n", 6}));
}

TEST(GraphState, GivesACountThatDataDecidesASizeOfItsOwn) {
  Graph g;
  const Value found = call("NonZero", {g.input("x", kFloat32, Sizes{"n"})})[0];
  const Value next = found + 1;
  EXPECT_EQ(next.shape(), (Sizes{1, "NonZero.shape[1]"}));
  EXPECT_EQ(evaluate(next, {{"x", tensor_of(kFloat32, {4}, {0, 5, 0, 7})}}), (Reals{2, 4}));
}

TEST(GraphState, KnowsDtypesWhereOnlyACallCanTellTheRank) {
  Graph g;
  const Value x = g.input("x", kFloat64, std::nullopt);
  const Value product = call("MatMul", {x, x})[0] * 0.5;
  EXPECT_EQ(product.dtype(), kFloat64);
  EXPECT_FALSE(product.shape());
  EXPECT_EQ(call("ArgMax", {x}, {{"axis", 2}})[0].dtype(), kInt64);
  EXPECT_THROW(x + wavy({1}), ModelError);
  EXPECT_EQ(evaluate(product, {{"x", tensor_of(kFloat64, {2}, {3, 4})}}), Reals{12.5});

  const Value column = g.input("column", kInt32, Sizes{"n", 1});
  const Value axes = g.input("axes", kInt64, Sizes{1});
  const Value sizes = g.input("sizes", kInt64, Sizes{"rank"});
  for (const Value& result : {call("Squeeze", {column})[0], call("Unsqueeze", {column, axes})[0],
                              call("Slice", {column, axes, axes, axes, axes})[0],
                              call("Reshape", {tensor_of(kInt32, {2}, {1, 2}), sizes})[0]}) {
    EXPECT_EQ(result.dtype(), kInt32);
    EXPECT_FALSE(result.shape());
  }
}

TEST(GraphState, CountsResults) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{6});
  EXPECT_EQ(call("Split", {x, integers({1, 2, 3})}).size(), 3);
  EXPECT_EQ(call("Split", {x}, {{"num_outputs", 2}}).size(), 2);
  EXPECT_EQ(call("TopK", {x, 2})[1].shape(), Sizes{2});
  EXPECT_EQ(call("Unique", {x}).size(), 1);
  EXPECT_EQ(call("Unique", {x}, {}, {.results = 4}).size(), 4);
}

DType dtype_of_operand(const Value& result, int position) {
  return *result.node()->operands().at(position)->dtype();
}

TEST(GraphState, GivesANumberTheDtypeBesideIt) {
  Graph g;
  const Value half = g.input("half", kFloat16, Sizes{4});
  const Value whole = g.input("whole", kInt32, Sizes{4});
  EXPECT_EQ((1 - half).dtype(), kFloat16);
  EXPECT_EQ((whole * 2.0).dtype(), kInt32);
  EXPECT_EQ(dtype_of_operand(call("Pow", {half, 2})[0], 1), kFloat16);
  EXPECT_EQ(dtype_of_operand(call("Pow", {whole, 0.5})[0], 1), kFloat32);
  EXPECT_EQ(dtype_of_operand(call("Gather", {whole, 1})[0], 1), kInt64);
  EXPECT_EQ(dtype_of_operand(call("Clip", {whole, std::nullopt, 6})[0], 2), kInt32);
  EXPECT_EQ(call("Where", {whole < 1, 1, 0})[0].dtype(), kInt64);
  EXPECT_EQ(call("Where", {whole < 1, 1, 0.5})[0].dtype(), kFloat32);
  EXPECT_EQ(g.call("Sqrt", {4})[0].dtype(), kFloat32);
}

TEST(GraphState, RefusesANumberThatTheDtypeCannotHold) {
  Graph g;
  const Value whole = g.input("whole", kInt64, Sizes{4});
  EXPECT_EQ(message_of<InputError>([&] { whole * 0.5; }),
            "Mul: the number 0.5 has to be int64, which cannot hold it");
  EXPECT_THROW(whole + 0x1p63, InputError);
  EXPECT_THROW(call("Clip", {whole, 0.5}), InputError);
  EXPECT_THROW(g.input("byte", kUInt8, Sizes{}) + 256, InputError);
  EXPECT_THROW(g.input("natural", kUInt64, Sizes{}) + -1, InputError);
  EXPECT_THROW(g.input("half", kFloat16, Sizes{}) + 1e9, InputError);
}

TEST(GraphState, AFailedCallLeavesTheGraphAsItWas) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{"n", "m"});
  g.output("y", x + 1);
  const std::vector<std::byte> before = g.to_bytes();

  // Gemm requires m to be 3 before it comes to its last operand.
  EXPECT_THROW(call("Gemm", {x, wavy({3, 4}), wavy({5})}), ModelError);
  EXPECT_THROW(x + integers({1}), ModelError);
  EXPECT_THROW(call("Add", {x}), ModelError);
  EXPECT_THROW(call("Relu", {x}, {{"slope", 1}}), ModelError);
  EXPECT_THROW(call("Not", {x}), UnsupportedError);
  EXPECT_THROW(call("Nonesuch", {x}), UnsupportedError);
  EXPECT_THROW(call("If", {x}), InputError);
  EXPECT_THROW(x + Graph().input("x", kFloat32, Sizes{}), InputError);
  EXPECT_THROW(call("Add", {1, 2}), InputError);
  EXPECT_THROW(g.input("x", kFloat32, Sizes{}), InputError);
  EXPECT_THROW(g.input("y", kFloat32, Sizes{}), InputError);
  EXPECT_THROW(g.input("z", kFloat32, Sizes{-2}), InputError);
  EXPECT_THROW(g.output("y", x), InputError);
  EXPECT_THROW(g.output("x", 1), InputError);
  EXPECT_THROW(g.output("z", std::nullopt), InputError);

  EXPECT_EQ(g.to_bytes(), before);
  EXPECT_EQ(call("MatMul", {x, wavy({7, 2})})[0].shape(), (Sizes{"n", 2}));
  EXPECT_EQ((x + 1).node()->name(), "Add_1");
}

TEST(GraphState, GivesNodesUniqueNames) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{});
  for (const char* name : {"", "Relu_1", "", "mine", "mine"}) call("relu", {x}, {}, {.name = name});
  EXPECT_EQ(names_of(g.nodes()), (Texts{"Relu", "Relu_1", "Relu_2", "mine", "mine_1"}));
}

TEST(GraphState, CopiesTensorsAndDoesNotChangeAModel) {
  Graph g;
  const Tensor weight = tensor_of(kFloat32, {}, {2});
  g.output("y", g.input("x", kFloat32, Sizes{}) * weight);
  *static_cast<float*>(weight.data()) = 5;
  const Model model = compile(g);
  g.output("z", 1);
  const std::vector<Output> outputs = model.run({{"x", weight}});
  ASSERT_EQ(outputs.size(), 1);
  EXPECT_EQ(elements_of(outputs[0].tensor), Reals{10});
  EXPECT_THROW(compile(Graph()), ModelError);
}

// A helper as a user would write it, over the generic call.
Value channels_last_conv(const Value& x, const Tensor& filter) {
  const Value y = call("frit.Conv2D",
                       {x.with_layout("NHWC"), x.graph().constant(filter).with_layout("HWCN")})[0];
  y.node()->set_tag("block", "stem");
  return y;
}

TEST(GraphState, LetsAUserWrapAnOperatorWithLayoutsAndTags) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{"n", 1, 2, 2});
  const Value y = channels_last_conv(x, tensor_of(kFloat32, {1, 1, 2, 1}, {1, 10}));
  EXPECT_EQ(y.shape(), (Sizes{"n", 1, 2, 1}));
  EXPECT_EQ(y.node()->operands()[1]->layout(), "HWCN");
  EXPECT_EQ(std::get<std::string>(y.node()->tags().at("block")), "stem");
  EXPECT_EQ(evaluate(y, {{"x", tensor_of(kFloat32, {1, 1, 2, 2}, {1, 2, 3, 4})}}), (Reals{21, 43}));

  EXPECT_EQ(call("Relu", {y * 2})[0].layout(), "NHWC");
  EXPECT_EQ(call("Transpose", {y})[0].layout(), "");
  EXPECT_EQ((y + y.with_layout("NCHW")).layout(), "");
  EXPECT_THROW(y.with_layout("NC"), InputError);
  EXPECT_THROW(y.with_layout("NHHC"), InputError);
  EXPECT_THROW(call("frit.Conv2D", {x.with_layout("CHWN"), x}), UnsupportedError);
}

TEST(GraphState, RunsANodeThatAnotherWaitsFor) {
  Graph g;
  const Value x = g.input("x", kFloat32, Sizes{2});
  const Node check = *call("Gather", {x, g.input("index", kInt64, Sizes{})})[0].node();
  const Value y = 1 + x;
  const Inputs wild{{"x", tensor_of(kFloat32, {2}, {1, 2})}, {"index", tensor_of(kInt64, {}, {9})}};
  EXPECT_EQ(evaluate(y, wild), (Reals{2, 3}));

  y.node()->run_after(check);
  EXPECT_EQ(names_of(y.node()->predecessors()), Texts{"Gather"});
  for (const Model& model : {compile(g), load(g.to_bytes())}) {
    EXPECT_THROW(model.run(wild), InputError);
    const Inputs tame{{"x", wild.at("x")}, {"index", tensor_of(kInt64, {}, {1})}};
    EXPECT_EQ(elements_of(model.run(tame)[0].tensor), (Reals{2, 3}));
  }
  EXPECT_THROW(check.run_after(*y.node()), InputError);
  EXPECT_THROW(check.run_after(check), InputError);
  EXPECT_THROW(y.node()->run_after(*Graph().call("Neg", {1})[0].node()), InputError);
}

}  // namespace
}  // namespace frit::testing
