// Operators that a user defines with a shape rule and a lowering.
#include <cmath>

#include "support/user_operators.h"

namespace frit::testing {
namespace {

using op::Combine;
using op::Element;
using op::Index;
using op::Inference;
using op::Size;
using Lowering = std::function<op::Scalar(Element&)>;

constexpr DType kFloat = DType::kFloat32;

// The result has the type of x, unless there is another rule.
std::string lowered(const Lowering& lowering,
                    const std::function<op::Type(Inference&)>& rule = op::broadcast_operands) {
  std::string name = new_operator_name();
  op::define({unary_definition(name)
                  .attribute("count", 2)
                  .attribute("weights", Numbers{1})
                  .attribute("names", std::vector<std::string>{"a"})
                  .number("alpha", 0.5)
                  .optional_attribute("mode", AttributeType::kText)
                  .shape(rule)
                  .lower(lowering)});
  return name;
}

// Checks the operator fused, unfused, as a general variant, as a single call, and folded from a
// constant.
void expect_every_way(const std::string& name, const std::vector<Tensor>& tensors,
                      const Numbers& expected, const Attributes& attributes = {}) {
  for (const Options& options : {Options{}, {.optimize = false}, {.max_variants = 1}}) {
    EXPECT_EQ(run_in_graph(name, tensors, attributes, options), expected);
  }
  const std::vector<Operand> operands(tensors.begin(), tensors.end());
  EXPECT_EQ(values_of(evaluate(name, operands, attributes)[0]), expected);
  Graph graph;
  graph.output("y", graph.call(name, operands, attributes)[0]);
  EXPECT_EQ(values_of(compile(graph).run({})[0].tensor), expected);
}

TEST(UserLowering, HasEachFunctionOfTheStandardLibrary) {
  using S = const op::Scalar&;
  const std::vector<std::pair<op::Scalar (*)(S), double (*)(double)>> functions{
      {op::sqrt, std::sqrt},
      {op::exp, std::exp},
      {op::log, std::log},
      {op::tanh, std::tanh},
      {op::erf, std::erf},
      {op::sin, std::sin},
      {op::cos, std::cos},
      {op::round, std::rint},
      {op::floor, std::floor},
      {op::ceil, std::ceil},
      {[](S x) { return abs(-x); }, [](double x) { return x; }},
      {[](S x) { return pow(x, 1.5); }, [](double x) { return std::pow(x, 1.5); }},
      {[](S x) { return min(x, 1) - max(2, x); },
       [](double x) { return std::min(x, 1.0) - std::max(2.0, x); }},
      {[](S x) { return select(((x > 1) & (x != 2.5)) | (x <= 0.25), x, -1); },
       [](double x) { return (x > 1 && x != 2.5) || x <= 0.25 ? x : -1; }},
  };
  const Numbers given{0.25, 0.75, 1.5, 2.5};
  for (const auto& pair : functions) {
    const std::string name = lowered([ours = pair.first](Element& e) { return ours(e.input(0)); });
    const Numbers results = run_in_graph(name, {tensor_of(DType::kFloat64, given)});
    for (size_t i = 0; i < given.size(); ++i) EXPECT_NEAR(results[i], pair.second(given[i]), 1e-12);
  }
}

TEST(UserLowering, BroadcastsOptionalAndVariadicInputs) {
  const std::string name = new_operator_name();
  op::define({op::OpDef(name, "x * scale + the rest.")
                  .input("x")
                  .optional_input("scale")
                  .variadic_input("rest", Arity::kAnyNumber)
                  .output("y")
                  .shape(op::broadcast_operands)
                  .lower([](Element& e) {
                    op::Scalar sum = e.input("x") * (e.has("scale") ? e.input("scale") : 1);
                    for (int i = 2; i < e.operand_count(); ++i) sum = sum + e.input(i);
                    return sum;
                  })});
  const Tensor column = shaped(kFloat, {2, 1}, {1, 2});
  const Tensor row = tensor_of(kFloat, {10, 20});
  expect_every_way(name, {column}, {1, 2});
  expect_every_way(name, {column, row, column}, {11, 21, 22, 42});
  EXPECT_EQ(values_of(evaluate(name, {column, std::nullopt, row})[0]), (Numbers{11, 21, 12, 22}));
}

TEST(UserLowering, ReducesOverAWindowWithAScalarFromOutside) {
  const std::string name = lowered([](Element& e) {
    const op::Scalar own = e.input("x");
    const auto term = [&](const Index& at) {
      return own * e.load_or("x", {e.index()[0] - at[0]}, 10);
    };
    return e.reduce(Combine::kSum, {e.integer("count")}, term) + own;
  });
  expect_every_way(name, {tensor_of(kFloat, {1, 2, 3})}, {12, 8, 18});
  expect_every_way(name, {tensor_of(DType::kInt32, {1, 2, 3})}, {22, 28, 21}, {{"count", 3}});
}

TEST(UserLowering, ComputesItsShapeFromSizes) {
  const auto rule = [](Inference& call) {
    const Size length = call.shape("x")[0];
    call.require(length % call.integer("count") == 0, "whole groups");
    return op::Type{call.dtype("x"), {length / call.integer("count")}};
  };
  const std::string name = lowered(
      [](Element& e) {
        return e.reduce(Combine::kMax, {e.integer("count")}, [&](const Index& at) {
          return e.load("x", {(e.index()[0] * e.integer("count")) + at[0]});
        });
      },
      rule);
  expect_every_way(name, {tensor_of(kFloat, {1, 5, 4, 2})}, {5, 4});
  expect_every_way(name, {tensor_of(kFloat, {})}, {});
  const Tensor three = tensor_of(kFloat, {1, 2, 3});
  expect_refusal<InputError>({"whole groups"}, [&] { run_in_graph(name, {three}); });
  expect_refusal<ModelError>({name, "divides a size by 0"},
                             [&] { run_in_graph(name, {three}, {{"count", 0}}); });
}

TEST(UserLowering, TakesItsShapeFromAnOperandThatGivesSizes) {
  const std::string name = new_operator_name();
  op::define(
      {op::OpDef(name, "Repeats x up to a length.")
           .input("x")
           .input("length")
           .giving_sizes()
           .output("y")
           .shape([](Inference& call) { return op::Type{kFloat, call.contents("length")}; })
           .lower([](Element& e) { return e.load("x", {e.index()[0] % e.shape("x")[0]}); })});
  const Tensor x = tensor_of(kFloat, {7, 8});
  EXPECT_EQ(values_of(evaluate(name, {x, integers({5})})[0]), (Numbers{7, 8, 7, 8, 7}));

  Graph graph;
  const Value length = graph.input("length", DType::kInt64, {{1}});
  graph.output("y", frit::call(name, {graph.input("x", kFloat, {{"n"}}), length})[0]);
  const Model model = compile(graph);
  const auto run = [&](const Tensor& data, int64_t count) {
    return values_of(model.run({{"x", data}, {"length", integers({count})}})[0].tensor);
  };
  EXPECT_EQ(run(x, 3), (Numbers{7, 8, 7}));
  expect_refusal<InputError>({"no negative size"}, [&] { run(x, -1); });
  expect_refusal<InputError>({"positive divisor"}, [&] { run(tensor_of(kFloat, {}), 3); });
}

TEST(UserLowering, ChecksIndicesThatAreDataAndDivisors) {
  const std::string name = lowered([](Element& e) {
    const Size at = e.position(e.input("x"), e.shape("x")[0]);
    e.check(e.input("x") != 3, "does not like 3");
    return 60 / e.reduce(Combine::kSum, {2}, [&](const Index&) { return e.load("x", {at}); });
  });
  const auto run = [&](const Numbers& x) { run_in_graph(name, {tensor_of(DType::kInt32, x)}); };
  expect_every_way(name, {tensor_of(DType::kInt32, {1, 2, 1})}, {15, 30, 15});
  expect_refusal<InputError>({"out of range"}, [&] { run({1, 2}); });
  expect_refusal<InputError>({"out of range"}, [&] { run({1, -1}); });
  expect_refusal<InputError>({"does not like 3"}, [&] { run({1, 1, 1, 3}); });
  expect_refusal<InputError>({"divides an integer by zero"}, [&] { run({0, 1}); });
}

TEST(UserLowering, NeverReadsOutOfRange) {
  const auto longer = [](Inference& call) { return op::Type{kFloat, {call.shape(0)[0] + 1}}; };
  const Memory memory = guarded_buffer(64 * sizeof(float), Guard::kAfter);
  const Tensor x(kFloat, {64}, memory.get());
  const std::string next = lowered([](Element& e) { return e.load("x", {e.index()[0] + 1}); });
  expect_refusal<InputError>({"reads its input x out of range"}, [&] { run_in_graph(next, {x}); });
  const std::string stretched = lowered([](Element& e) { return e.input("x"); }, longer);
  expect_refusal<InputError>({"cannot broadcast"}, [&] { run_in_graph(stretched, {x}); });
}

TEST(UserLowering, ANewNumberCompilesNothing) {
  const std::string name = lowered([](Element& e) { return e.input(0) * (1 / e.number("alpha")); });
  const Tensor x = tensor_of(DType::kFloat16, {4, 8});
  EXPECT_EQ(values_of(evaluate(name, {x})[0]), (Numbers{8, 16}));
  const int64_t before = call_compilations();
  EXPECT_EQ(values_of(evaluate(name, {x}, {{"alpha", 0.25}})[0]), (Numbers{16, 32}));
  EXPECT_EQ(call_compilations(), before);
  expect_every_way(name, {x}, {2, 4}, {{"alpha", 2}});
}

TEST(UserLowering, ReadsAListOfTexts) {
  const std::string name =
      lowered([](Element& e) { return e.input(0) * (e.texts("names").back() == "a" ? 2 : 3); });
  const Tensor x = tensor_of(kFloat, {1, 2});
  expect_every_way(name, {x}, {2, 4});
  expect_every_way(name, {x}, {3, 6}, {{"names", std::vector<std::string>{"a", "b"}}});
}

TEST(UserLowering, NodesThatDifferOnlyInALongListAreNotMerged) {
  const std::string name =
      lowered([](Element& e) { return e.input(0) * e.reals("weights").back(); });
  Graph graph;
  const Value x = graph.input("x", kFloat, {{"n"}});
  const auto scaled = [&](double by) {
    return frit::call(name, {x}, {{"weights", Numbers(20, by)}})[0];
  };
  graph.output("y", scaled(2) + scaled(3));
  const Model model = compile(graph);
  EXPECT_EQ(values_of(model.run({{"x", tensor_of(kFloat, {1, 2})}})[0].tensor), (Numbers{5, 10}));
  EXPECT_EQ(model.stats().launches, 1);
}

TEST(UserLowering, AMistakeIsAModelErrorThatNamesTheOperator) {
  const auto first = [](Element& e) { return [&e](const Index& at) { return e.load(0, at); }; };
  const std::vector<std::pair<std::string, Lowering>> mistakes{
      {"mixes int32 and int64 in add", [](Element& e) { return e.input(0) + e.scalar(Size(1)); }},
      {"needs 0.5 as int32", [](Element& e) { return e.input(0) * 0.5; }},
      {"needs a real as int32", [](Element& e) { return e.input(0) * e.number("alpha"); }},
      {"passes int32 to exp", [](Element& e) { return exp(e.input(0)); }},
      {"takes bools", [](Element& e) { return select(e.input(0), 1, 2); }},
      {"gives 2 indices for 'x', whose rank is 1", [](Element& e) { return e.load(0, {0, 0}); }},
      {"gives bool, but the shape rule says int32", [](Element& e) { return e.input(0) < 1; }},
      {"an attribute 'cuont'", [](Element& e) { return e.integer("cuont"); }},
      {"'count' as text", [](Element& e) { return e.text("count").empty(); }},
      {"'mode', which this call leaves out", [](Element& e) { return e.text("mode").empty(); }},
      {"the number 'alpha' as an attribute", [](Element& e) { return e.real("alpha"); }},
      {"'count' for a number", [](Element& e) { return e.number("count"); }},
      {"an input 'z'", [](Element& e) { return e.input("z"); }},
      {"input 1", [](Element& e) { return e.input(1); }},
      {"more than one reduction",
       [=](Element& e) {
         return e.reduce(Combine::kSum, {2}, first(e)) + e.reduce(Combine::kMax, {2}, first(e));
       }},
      {"depends on an index",
       [=](Element& e) { return e.reduce(Combine::kSum, e.index(), first(e)); }},
      {"outside the reduction",
       [](Element& e) {
         Index escaped;
         e.reduce(Combine::kSum, {2}, [&](const Index& at) { return e.load(0, escaped = at); });
         return e.load(0, escaped);
       }},
      {"failed: no idea", [](Element&) -> op::Scalar { throw std::logic_error("no idea"); }},
      {"no std::exception", [](Element&) -> op::Scalar { throw 7; }},
  };
  for (const auto& [problem, lowering] : mistakes) {
    const std::string name = lowered(lowering);
    expect_refusal<ModelError>({"the lowering of " + name, problem},
                               [&] { run_in_graph(name, {tensor_of(DType::kInt32, {1, 2})}); });
  }
}

TEST(UserLowering, RefusesASizeThatWasKeptFromItsShapeRule) {
  const auto kept = std::make_shared<op::Shape>();
  const std::string name =
      lowered([=](Element& e) { return e.scalar(kept->at(0)); },
              [=](Inference& call) { return op::Type{DType::kInt64, *kept = call.shape(0)}; });
  expect_refusal<ModelError>({name, "kept from another call"},
                             [&] { run_in_graph(name, {tensor_of(kFloat, {1})}); });
}

}  // namespace
}  // namespace frit::testing
