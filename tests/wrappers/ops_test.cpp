// The generated C++ wrappers, through the shared library.
#include <frit/frit.h>  // the C wrappers are C++ too
#include <frit/ops.h>
#include <gtest/gtest.h>

namespace frit {
namespace {

using Shape = std::vector<Dimension>;

template <typename T>
Tensor view(DType dtype, std::vector<T>& data) {
  return {dtype, {std::ssize(data)}, data.data()};
}

void run(const Plan& plan) {
  std::vector<std::byte> workspace(plan.workspace_bytes());
  plan.run(workspace.data(), workspace.size());
}

TEST(Wrappers, PassOnOnlyWhatWasSetOrDiffersFromItsDefault) {
  EXPECT_TRUE(ops::detail::attributes_of(ops::Conv2DAttributes{.groups = 1}).empty());
  const Attributes given = ops::detail::attributes_of(ops::HistcAttributes{.min = -3, .max = 0.5});
  EXPECT_EQ(given.size(), 2);
  EXPECT_EQ(std::get<int64_t>(given.at("min")), -3);
  EXPECT_EQ(std::get<double>(given.at("max")), 0.5);
  EXPECT_TRUE(ops::detail::attributes_of(ops::CompressAttributes{.axis = 0}).contains("axis"));
}

TEST(Wrappers, TakeOptionalInputsAndAttributesByName) {
  Graph graph;
  const Value x = graph.input("x", DType::kFloat32, Shape{"n", 9, 9, 3});
  const Value filter = graph.input("filter", DType::kFloat32, Shape{3, 3, 3, 5});
  const Value bias = graph.input("bias", DType::kFloat32, Shape{5});
  const Value y = ops::conv2d(x, filter,
                              {.bias = bias,
                               .strides = {1, 2, 3, 1},
                               .data_format = "NHWC",
                               .filter_format = "HWCN",
                               .name = "first"});
  EXPECT_EQ(y.shape(), (Shape{"n", 4, 3, 5}));
  EXPECT_EQ(y.node()->name(), "first");
  EXPECT_EQ(y.node()->operands().size(), 3);
  EXPECT_EQ(ops::cast(y, {.to = DType::kInt8}).dtype(), DType::kInt8);
  EXPECT_THROW(ops::cast(y), Error);
}

TEST(Wrappers, TakeListsOfSizesAndOfOperands) {
  const Value x = Graph().input("x", DType::kFloat32, Shape{2, 3});
  EXPECT_EQ(ops::reshape(x, {6}).shape(), Shape{6});
  EXPECT_EQ(ops::reshape(x, {3, -1}).shape(), (Shape{3, 2}));
  EXPECT_EQ(ops::reshape(x, ops::shape(ops::transpose(x))).shape(), (Shape{3, 2}));
  EXPECT_EQ(ops::reduce_sum(x, {.axes = {0}, .keepdims = 0}).shape(), Shape{3});
  EXPECT_EQ(ops::concat({x, x, x}, {.axis = 0}).shape(), (Shape{6, 3}));
}

TEST(Wrappers, GiveSeveralResults) {
  const Value x = Graph().input("x", DType::kFloat32, Shape{2, 3});
  EXPECT_EQ(ops::split(x, {.split = {1, 2}, .axis = 1}).at(1).shape(), (Shape{2, 2}));
  EXPECT_EQ(ops::top_k(x, {1}).at(1).dtype(), DType::kInt64);
  EXPECT_EQ(ops::dropout(x, {.results = 2}).node()->results().at(1).dtype(), DType::kBool);
}

TEST(Wrappers, Plan) {
  std::vector<int64_t> data{-3, 0, 4, 5, 9};
  std::vector<int64_t> counts(2);
  const Tensor x = view(DType::kInt64, data);
  run(ops::histc_plan(x, {.bins = 2, .min = -3, .max = 5}, view(DType::kInt64, counts)));
  EXPECT_EQ(counts, (std::vector<int64_t>{2, 2}));

  std::vector<int64_t> places(2);
  run(ops::top_k_plan(x, {2}, {}, {view(DType::kInt64, counts), view(DType::kInt64, places)}));
  EXPECT_EQ(counts, (std::vector<int64_t>{9, 5}));
  EXPECT_EQ(places, (std::vector<int64_t>{4, 3}));
}

TEST(Wrappers, PassListsOfRealsAndTexts) {
  double one = 1;
  double y = 0;
  const Tensor x(DType::kFloat64, {1, 1, 1}, &one);
  run(ops::rnn_plan(x, x, x,
                    {.activation_alpha = {0.1}, .activation_beta = {2}, .activations = {"Affine"}},
                    {Tensor(DType::kFloat64, {1, 1, 1, 1}, &y)}));
  EXPECT_EQ(y, 0.1 + 2);

  const std::vector<int64_t> ones(4, 1);
  frit_tensor* input = nullptr;
  frit_tensor* output = nullptr;
  ASSERT_EQ(frit_tensor_view(FRIT_FLOAT64, {ones.data(), 3}, &one, &input), FRIT_OK);
  ASSERT_EQ(frit_tensor_view(FRIT_FLOAT64, {ones.data(), 4}, &y, &output), FRIT_OK);
  const double alpha = 0.3;
  const char* const name = "Affine";
  frit_rnn_attributes attributes = frit_rnn_defaults();
  attributes.activation_alpha = {&alpha, 1};
  attributes.activations = {&name, 1};
  frit_plan* plan = nullptr;
  size_t bytes = 0;
  ASSERT_EQ(frit_rnn_plan(input, input, input, &attributes, output, nullptr, &plan, &bytes),
            FRIT_OK);
  std::vector<std::byte> workspace(bytes);
  EXPECT_EQ(frit_plan_run(plan, workspace.data(), bytes, nullptr), FRIT_OK);
  EXPECT_EQ(y, alpha);
  frit_plan_destroy(plan);
  frit_tensor_destroy(input);
  frit_tensor_destroy(output);
}

TEST(Wrappers, AnOperatorWithNoOperandPlansButFindsNoGraph) {
  std::vector<double> drawn(2);
  const ops::RandomNormalAttributes attributes{.shape = {2}, .dtype = DType::kFloat64};
  const Plan plan = ops::random_normal_plan(attributes, view(DType::kFloat64, drawn));
  run(plan);
  const std::vector<double> first = drawn;
  run(plan);
  EXPECT_NE(drawn, first);
  EXPECT_THROW(ops::random_normal(attributes), InputError);
}

TEST(Wrappers, ANewNumberFromCCompilesNothing) {
  std::vector<float> data{1, 2};
  const int64_t size = 2;
  frit_tensor* x = nullptr;
  ASSERT_EQ(frit_tensor_view(FRIT_FLOAT32, {&size, 1}, data.data(), &x), FRIT_OK);
  const auto compilations_after = [&](frit_number alpha) {
    frit_axpy_attributes attributes = frit_axpy_defaults();
    attributes.alpha = alpha;
    frit_plan* plan = nullptr;
    size_t bytes = 0;
    EXPECT_EQ(frit_axpy_plan(x, x, &attributes, x, &plan, &bytes), FRIT_OK) << frit_last_error();
    frit_plan_destroy(plan);
    return call_compilations();
  };
  const int64_t first = compilations_after(1);
  EXPECT_EQ(compilations_after(2), first);
  EXPECT_EQ(compilations_after(0.5), first);
  frit_tensor_destroy(x);
}

TEST(Wrappers, CHasTheSameVersion) { EXPECT_EQ(frit_version(), version()); }

}  // namespace
}  // namespace frit
