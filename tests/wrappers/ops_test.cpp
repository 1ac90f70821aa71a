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
