// A user's definitions: what registers, value checks, native kernels and decompositions.
#include <latch>
#include <numeric>

#include "support/user_operators.h"

namespace frit::testing {
namespace {

using op::Expansion;
using op::Inference;
using op::NativeCall;
using op::NativeForm;
using op::OpDef;

constexpr DType kFloat32 = DType::kFloat32;

Value same(Expansion& call) { return call.input(0); }

TEST(UserDefinition, AMalformedOneIsRefusedWithThoseBesideIt) {
  const auto copy = [](op::Element& e) { return e.input(0); };
  const auto sound = [] { return unary_definition("test.Malformed").decompose(same); };
  const std::vector<std::pair<std::string, OpDef>> malformed{
      {"exactly one way", unary_definition("test.Malformed")},
      {"exactly one way", sound().shape(op::broadcast_operands).lower(copy)},
      {"if and only if", sound().shape(op::broadcast_operands)},
      {"if and only if", unary_definition("test.Malformed").lower(copy)},
      {"only one output",
       unary_definition("test.Malformed").output("z").shape(op::broadcast_operands).lower(copy)},
      {"no output", OpDef("test.Malformed", "").input("x").decompose(same)},
      {"before it has one", OpDef("test.Malformed", "").contiguous()},
      {"allows no dtype", sound().dtypes({})},
      {"no integer or real", sound().number("alpha", "text")},
      {"one name to two", sound().attribute("x", 1)},
      {"after an optional one", sound().optional_input("a").input("b")},
      {"a form for each input", sound().row({})},
      {"not an identifier", unary_definition("test.Two words").decompose(same)},
      {"dots between", unary_definition("test..Malformed").decompose(same)},
  };
  const size_t before = operators().size();
  for (const auto& pair : malformed) {
    expect_refusal<ModelError>({"the definition of test.", pair.first}, [&] {
      op::define({unary_definition("test.Beside").decompose(same), pair.second});
    });
  }
  EXPECT_EQ(operators().size(), before);
}

TEST(UserDefinition, ItsValueCheckSeesTheNumbersOfEverySingleCall) {
  const std::string name = new_operator_name();
  op::define({unary_definition(name)
                  .required_attribute("limit", AttributeType::kNumber)
                  .check([](const op::Call& call) {
                    if (call.real("limit") < 0) call.invalid("needs no negative limit");
                  })
                  .decompose([](Expansion& x) {
                    const Value limit = frit::call("CastLike", {x.number("limit"), x.input(0)})[0];
                    return frit::call("Min", {x.input(0), limit})[0];
                  })});
  const Tensor x = tensor_of(kFloat32, {1, 5});
  const auto clipped = [&](double limit) {
    return values_of(evaluate(name, {x}, {{"limit", limit}})[0]);
  };
  EXPECT_EQ(clipped(2), (Numbers{1, 2}));
  const int64_t before = call_compilations();
  EXPECT_EQ(clipped(4), (Numbers{1, 4}));
  EXPECT_EQ(call_compilations(), before);
  expect_refusal<InputError>({"no negative limit"}, [&] { clipped(-1); });
  expect_refusal<ModelError>({"lacks its attribute 'limit'"}, [&] { run_in_graph(name, {x}); });
}

// Gives the running sums from the end, plus a number, and their total.
void sum_backwards(const NativeCall& call) {
  const std::span<const float> x = call.input<float>("x");
  const std::span<double> sums = call.scratch<double>();
  ASSERT_EQ(std::ssize(sums), call.shape("x")[0]);
  std::inclusive_scan(x.rbegin(), x.rend(), sums.rbegin());
  std::ranges::transform(sums, call.output<float>(0).begin(),
                         [&](double sum) { return static_cast<float>(sum + call.real("start")); });
  call.output<double>(1)[0] = sums[0];
}

TEST(UserNative, MayRunOnSeveralThreads) {
  const std::string name = new_operator_name();
  // Each of the two items waits for the other, so one thread alone would never finish.
  const auto meet = [](const NativeCall& run) {
    std::latch both(2);
    run.parallel_for(2, [&](int64_t begin, int64_t end) {
      if (end - begin != 1) throw std::runtime_error("one thread has both items");
      both.arrive_and_wait();
      run.output<float>(0)[begin] = -run.input<float>("x")[begin];
    });
  };
  op::define({unary_definition(name).native(
      [meet](Inference& call) { return NativeForm{{{kFloat32, call.shape("x")}}, 0, meet}; })});
  const Tensor x = tensor_of(kFloat32, {1, 2});
  EXPECT_EQ(values_of(evaluate(name, {x}, {}, {}, {.threads = 2})[0]), (Numbers{-1, -2}));
  expect_refusal<InputError>({"one thread has both"},
                             [&] { evaluate(name, {x}, {}, {}, {.threads = 1}); });
}

TEST(UserNative, HasItsScratchInThePlansWorkspace) {
  const std::string name = new_operator_name();
  op::define({unary_definition(name)
                  .optional_input("unused")
                  .output("total", Arity::kOptional)
                  .number("start", 0)
                  .native([](Inference& call) {
                    return NativeForm{{{kFloat32, call.shape("x")}, {DType::kFloat64, {}}},
                                      call.shape("x")[0] * sizeof(double),
                                      sum_backwards};
                  })});
  const Tensor three = tensor_of(kFloat32, {1, 2, 3});
  EXPECT_EQ(run_in_graph(name, {three}, {{"start", 10}}), (Numbers{16, 15, 13}));
  EXPECT_EQ(values_of(evaluate(name, {three}, {}, {}, {.results = 2})[1]), Numbers{6});

  const Tensor out = Tensor::empty(kFloat32, {1000});
  const Plan planned =
      plan(name, {tensor_of(kFloat32, Numbers(1000, 1)), std::nullopt}, {{"start", 0.5}}, {out});
  EXPECT_GE(planned.workspace_bytes(), 1000 * sizeof(double));
  const Memory workspace = guarded_buffer(planned.workspace_bytes(), Guard::kAfter);
  planned.run(workspace.get(), planned.workspace_bytes());
  EXPECT_EQ(values_of(out).front(), 1000.5);
  EXPECT_EQ(values_of(out).back(), 1.5);
}

TEST(UserNative, AMistakeIsAModelErrorThatNamesTheOperator) {
  const std::vector<op::Type> one{{kFloat32, {1}}};
  const auto idle = [](const NativeCall&) {};
  const std::vector<std::pair<std::string, NativeForm>> mistakes{
      {"gives 0 results for 1 outputs", {{}, 0, idle}},
      {"has no kernel", {one}},
      {"no negative size of scratch", {one, -1, idle}},
      {"no negative size in its result", {{{kFloat32, {-1}}}, 0, idle}},
      {"float32 for another type", {one, 0, [](const NativeCall& run) { run.input<int32_t>(0); }}},
      {"asks for output 1", {one, 0, [](const NativeCall& run) { run.output<float>(1); }}},
  };
  for (const auto& pair : mistakes) {
    const std::string name = new_operator_name();
    op::define({unary_definition(name).native([form = pair.second](Inference&) { return form; })});
    expect_refusal<ModelError>({find_operator(name).name, pair.first},
                               [&] { run_in_graph(name, {tensor_of(kFloat32, {1})}); });
  }
}

TEST(UserDecomposition, ComputesWithSizesAndFuses) {
  const std::string name = new_operator_name();
  op::define({unary_definition(name).decompose([](Expansion& x) {
    const op::Size length = x.shape("x")[0];
    x.require(length % 2 == 0, "an even length");
    const Value pairs = frit::call("Reshape", {x.input("x"), x.vector({length / 2, 2})})[0];
    return frit::call("ReduceSum", {pairs, integers({1})}, {{"keepdims", 0}})[0] * 10;
  })});
  Graph graph;
  graph.output("y", frit::call(name, {graph.input("x", kFloat32, {{"n"}})})[0] + 20);
  const Model model = compile(graph);
  const auto run = [&](const Numbers& x) {
    return values_of(model.run({{"x", tensor_of(kFloat32, x)}})[0].tensor);
  };
  expect_refusal<InputError>({"an even length"}, [&] { run({1, 2, 3}); });
  EXPECT_EQ(run({1, 2, 3, 4}), (Numbers{50, 90}));
  EXPECT_EQ(model.stats().launches, 1);
}

TEST(UserDecomposition, PinsAnAxisAndGivesSeveralResults) {
  const std::string name = new_operator_name();
  op::define({unary_definition(name).input("axis").giving_sizes().output("given").decompose_all(
      [](Expansion& x) {
        const int axis = x.axis(x.pin(x.contents("axis").at(0)), x.rank("x"));
        const Value joined =
            frit::call("Concat", {x.input("x"), -x.input("x")}, {{"axis", axis}})[0];
        return std::vector{joined, x.input("x")};
      })});
  const Tensor x = shaped(kFloat32, {2, 1}, {1, 2});
  EXPECT_EQ(values_of(evaluate(name, {x, integers({0})})[0]), (Numbers{1, 2, -1, -2}));
  const std::vector<Tensor> both = evaluate(name, {x, integers({-1})});
  EXPECT_EQ(values_of(both[0]), (Numbers{1, -1, 2, -2}));
  EXPECT_EQ(values_of(both[1]), (Numbers{1, 2}));
}

TEST(UserDecomposition, AMistakeIsAModelErrorThatNamesTheOperator) {
  const std::vector<std::pair<std::string, std::function<std::vector<Value>(Expansion&)>>> mistakes{
      {"gives 0 results", [](Expansion&) { return std::vector<Value>(); }},
      {"adds an input",
       [](Expansion& x) { return std::vector{x.graph().input("z", kFloat32, {})}; }},
      {"not giving_sizes", [](Expansion& x) { return std::vector{x.vector(x.contents(0))}; }},
  };
  for (const auto& [problem, decomposition] : mistakes) {
    const std::string name = new_operator_name();
    op::define({unary_definition(name).decompose_all(decomposition)});
    expect_refusal<ModelError>({"the decomposition of " + name, problem},
                               [&] { run_in_graph(name, {tensor_of(kFloat32, {1})}); });
  }
}

}  // namespace
}  // namespace frit::testing
