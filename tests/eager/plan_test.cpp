#include "frit/plan.h"

#include <gtest/gtest.h>

#include <array>
#include <cstring>

#include "base/ranges.h"
#include "support/test_graph.h"
#include "tensor/result_buffer.h"
#include "tensor/tensor.h"

namespace frit::testing {
namespace {

using Numbers = std::vector<double>;
using Sizes = std::vector<int64_t>;

Tensor floats(const Numbers& values) { return tensor_of(DType::kFloat32, values); }

// A view of `base` that starts at element `offset`.
Tensor view(const Tensor& base, Sizes shape, Sizes strides = {}, int64_t offset = 0) {
  return {base.dtype(), std::move(shape),
          static_cast<std::byte*>(base.data()) + (offset * dtype_size(base.dtype())),
          std::move(strides), std::make_shared<Tensor>(base)};
}

Numbers read(const Tensor& tensor) { return values_of(dense_copy(tensor)); }

void run_once(const Plan& planned, Stream* stream = nullptr) {
  std::vector<std::byte> workspace(planned.workspace_bytes());
  planned.run(workspace.data(), workspace.size(), stream);
  if (stream != nullptr) stream->synchronize();
}

// A copy of `dense` with gaps, with the axes in reverse order in memory, and with some axes
// backwards. The copy ends or begins at a guard page.
Tensor scattered(const Tensor& dense, Random& random, Guard guard) {
  Sizes strides;
  int64_t extent = 1;
  int64_t offset = 0;
  for (const int64_t size : dense.shape()) {
    const int64_t stride = extent * random.between(1, 2);
    const bool is_backwards = random.between(0, 1) == 1;
    strides.push_back(is_backwards ? -stride : stride);
    offset += is_backwards ? stride * (size - 1) : 0;
    extent += stride * (size - 1);
  }
  const Memory memory = guarded_buffer(extent * dtype_size(dense.dtype()), guard);
  Tensor result =
      view({dense.dtype(), {extent}, memory.get(), {}, memory}, dense.shape(), strides, offset);
  for (int64_t flat = 0; flat < dense.size(); ++flat) {
    int64_t place = 0;
    for (int64_t axis = count_of(strides) - 1, rest = flat; axis >= 0;
         rest /= dense.shape()[axis--]) {
      place += rest % dense.shape()[axis] * strides[axis];
    }
    view_of(dense).element(flat).store(result.data(), place);
  }
  return result;
}

TEST(Plan, WritesNothingUntilItRunsAndRunsAgainOnOtherAddresses) {
  const Tensor a = floats({1, 2, 3});
  const Tensor out = floats({0, 0, 0});
  const Plan planned = plan("Sub", {a, 10}, {}, {out});
  EXPECT_EQ(read(out), (Numbers{0, 0, 0}));
  EXPECT_EQ(planned.workspace_bytes(), 0U);
  planned.run(nullptr, 0);
  EXPECT_EQ(read(out), (Numbers{-9, -8, -7}));

  const Tensor b = floats({4, 5, 6});
  planned.run({std::array<void*, 2>{b.data(), nullptr}, std::array{a.data()}}, nullptr, 0);
  EXPECT_EQ(read(a), (Numbers{-6, -5, -4}));
}

TEST(Plan, ReadsNoElements) {
  const Memory memory = guarded_buffer(0, Guard::kAfter);
  const Tensor unreadable(DType::kFloat32, {4}, memory.get());
  const Plan planned = plan("Neg", {unreadable}, {}, {unreadable});
  const Tensor x = floats({1, 2, 3, 4});
  planned.run({std::array{x.data()}, std::array{x.data()}}, nullptr, 0);
  EXPECT_EQ(read(x), (Numbers{-1, -2, -3, -4}));
}

TEST(Plan, KeepsTheOperandsThatGiveSizes) {
  const Tensor start = integers({1});
  const Tensor out = floats({0, 0});
  const Plan planned = plan("Slice", {floats({5, 6, 7, 8}), start, integers({3})}, {}, {out});
  *static_cast<int64_t*>(start.data()) = 2;
  run_once(planned);
  EXPECT_EQ(read(out), (Numbers{6, 7}));
}

TEST(Plan, NewSizesStridesAndNumbersCompileNothing) {
  const Tensor base = floats({-1, 2, -3, 4, -5, 6, -7, 8});
  EXPECT_EQ(read(evaluate("LeakyRelu", {view(base, {4}, {2})}, {{"alpha", 0.5}})[0]),
            (Numbers{-0.5, -1.5, -2.5, -3.5}));
  const int64_t before = call_compilations();
  EXPECT_EQ(read(evaluate("LeakyRelu", {view(base, {3}, {3})}, {{"alpha", 2}})[0]),
            (Numbers{-2, 4, -14}));
  EXPECT_GT(before, 0);
  EXPECT_EQ(call_compilations(), before);
}

struct Sample {
  std::string op;
  std::vector<Sizes> shapes;
  Attributes attributes;
  std::vector<Operand> more;
};

TEST(Plan, StaysInsideItsWorkspaceAndItsStridedTensors) {
  const std::vector<Sample> samples{
      {"Add", {{5, 1, 19}, {3, 19}}},
      {"Softmax", {{7, 37}}},
      {"LayerNormalization", {{9, 21}, {21}}},
      {"MatMul", {{2, 13, 17}, {17, 35}}},
      {"Conv", {{2, 3, 9, 8}, {18, 3, 3, 2}}, {{"pads", Sizes{1, 0, 2, 1}}}},
      {"Concat", {{3, 4}, {3, 9}}, {{"axis", 1}}},
      {"TopK", {{4, 33}}, {}, {integers({5})}},
      {"ReduceMax", {{6, 5, 11}}, {}, {integers({1})}},
  };
  Random random(3);
  for (const auto& [op, shapes, attributes, more] : samples) {
    for (const Guard guard : {Guard::kBefore, Guard::kAfter}) {
      SCOPED_TRACE(op);
      std::vector<Operand> dense;
      std::vector<Operand> strided;
      for (const Sizes& shape : shapes) {
        const Tensor tensor = random_tensor(DType::kFloat32, shape, random);
        dense.emplace_back(tensor);
        strided.emplace_back(scattered(tensor, random, guard));
      }
      dense.insert(dense.end(), more.begin(), more.end());
      strided.insert(strided.end(), more.begin(), more.end());
      const std::vector<Tensor> expected = evaluate(op, dense, attributes);
      const std::vector<Tensor> results = map_to_vector(expected, [&](const Tensor& like) {
        return scattered(random_tensor(like.dtype(), like.shape(), random), random, guard);
      });
      const Plan planned = plan(op, strided, attributes, results);
      const Memory workspace =
          guarded_buffer(static_cast<int64_t>(planned.workspace_bytes()), guard);
      planned.run(workspace.get(), planned.workspace_bytes());
      for (size_t i = 0; i < results.size(); ++i) {
        const Numbers found = read(results[i]);
        const Numbers wanted = read(expected[i]);
        for (size_t j = 0; j < found.size(); ++j) ASSERT_NEAR(found[j], wanted[j], 1e-4);
      }
    }
  }
}

TEST(Plan, RefusesAWorkspaceThatIsTooSmall) {
  const Tensor out = floats({0, 0});
  const Plan planned =
      plan("TopK", {floats({3, 9, 4}), integers({2})}, {}, {out, integers({0, 0})});
  std::vector<std::byte> workspace(planned.workspace_bytes());
  EXPECT_THROW(planned.run(workspace.data(), workspace.size() - 1), InputError);
  EXPECT_THROW(planned.run(nullptr, workspace.size()), InputError);
  EXPECT_EQ(read(out), (Numbers{0, 0}));
  planned.run(workspace.data(), workspace.size());
  EXPECT_EQ(read(out), (Numbers{9, 4}));
}

TEST(Plan, OutMayOverlapAnInput) {
  Numbers counting(100);
  for (int i = 0; i < 100; ++i) counting[i] = i;
  const Tensor x = floats(counting);
  evaluate("Neg", {view(x, {99})}, {}, {view(x, {99}, {}, 1)});
  for (int i = 1; i < 100; ++i) ASSERT_EQ(read(x)[i], 1 - i);

  const Tensor square = view(floats({1, 2, 3, 4}), {2, 2});
  evaluate("MatMul", {square, square}, {}, {square});
  EXPECT_EQ(read(square), (Numbers{7, 10, 15, 22}));
  evaluate("Transpose", {square}, {}, {square});
  EXPECT_EQ(read(square), (Numbers{7, 15, 10, 22}));
  evaluate("Sub", {square, view(square, {2})}, {}, {square});
  EXPECT_EQ(read(square), (Numbers{0, 0, 3, 7}));
}

TEST(Plan, RefusesAnOverlapThatItWasNotMadeFor) {
  const Tensor x = view(floats({1, 2, 3, 4}), {2, 2});
  const Plan planned = plan("Transpose", {x}, {}, {Tensor::empty(DType::kFloat32, {2, 2})});
  EXPECT_THROW(planned.run({std::array{x.data()}, std::array{x.data()}}, nullptr, 0), InputError);
  EXPECT_THROW(plan("Neg", {x}, {}, {view(floats({0, 0}), {2, 2}, {0, 1})}), InputError);
}

TEST(Plan, ChecksMissingOperandsThenDtypesThenValuesThenShapes) {
  const auto message = [](const Operand& a, const Operand& b,
                          const std::string& mode) -> std::string {
    try {
      plan("Pad", {a, b}, {{"mode", mode}}, {floats({0})});
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  const Tensor x = floats({1, 2});
  EXPECT_NE(message({}, x, "odd").find("lacks"), std::string::npos);
  EXPECT_NE(message(x, x, "odd").find("float32"), std::string::npos);
  EXPECT_NE(message(x, integers({1, 1}), "odd").find("mode"), std::string::npos);
  EXPECT_NE(message(x, integers({1, 1}), "edge").find("shape [4]"), std::string::npos);
}

TEST(Plan, OperatorThatCountsRunsButDoesNotPlan) {
  const Tensor x = view(floats({0, 9, 5, 9, 7, 9}), {3}, {2});
  EXPECT_THROW(plan("NonZero", {x}, {}, {view(integers({0, 0}), {1, 2})}), UnsupportedError);
  EXPECT_EQ(read(evaluate("NonZero", {x})[0]), (Numbers{1, 2}));
}

TEST(Promotion, FollowsPyTorch) {
  using enum DType;
  const auto vector = [](DType dtype) { return Operand(tensor_of(dtype, {1})); };
  const auto scalar = [](DType dtype) { return Operand(view(tensor_of(dtype, {1}), {})); };
  const std::vector<std::tuple<Operand, Operand, DType>> rows{
      {vector(kInt8), vector(kUInt8), kInt16},
      {vector(kInt32), vector(kUInt8), kInt32},
      {vector(kBool), vector(kUInt8), kUInt8},
      {vector(kInt64), vector(kFloat16), kFloat16},
      {vector(kFloat16), vector(kBFloat16), kFloat32},
      {vector(kFloat32), vector(kFloat64), kFloat64},
      {vector(kFloat32), scalar(kFloat64), kFloat32},
      {vector(kInt8), scalar(kInt64), kInt8},
      {vector(kInt32), scalar(kFloat64), kFloat64},
      {vector(kInt32), 0.5, kFloat32},
      {vector(kUInt8), 7, kUInt8},
      {vector(kBool), 7, kInt64},
      {scalar(kFloat16), 0.5, kFloat16},
  };
  for (const auto& [a, b, wanted] : rows) {
    EXPECT_EQ(result_types("Add", {a, b})[0].dtype, wanted);
    EXPECT_EQ(result_types("Add", {b, a})[0].dtype, wanted);
  }
  EXPECT_EQ(result_types("Exp", {vector(kInt32)})[0].dtype, kFloat32);
  EXPECT_THROW(result_types("Add", {vector(kUInt8), 300}), InputError);
  EXPECT_THROW(evaluate("Neg", {vector(kFloat32)}, {}, {tensor_of(kInt64, {0})}), InputError);
  EXPECT_EQ(read(evaluate("Neg", {vector(kInt64)}, {}, {tensor_of(kFloat16, {0})})[0]),
            Numbers{-1});
}

TEST(Evaluate, TakesUnalignedTensors) {
  alignas(8) std::array<std::byte, 17> bytes{};
  const Tensor x(DType::kFloat32, {2}, bytes.data() + 1, {2});
  EXPECT_THROW(plan("Neg", {x}, {}, {floats({0, 0})}), InputError);
  evaluate("Add", {x, floats({1, 2})}, {}, {x});
  EXPECT_EQ(read(x), (Numbers{1, 2}));
}

TEST(Stream, RunsInOrderAndOutlivesThePlan) {
  const Tensor x = floats({0});
  Stream stream;
  for (int i = 0; i < 10; ++i) {
    plan("Add", {x, 1}, {}, {x}).run(nullptr, 0, &stream);
    plan("Mul", {x, 2}, {}, {x}).run(nullptr, 0, &stream);
  }
  stream.synchronize();
  EXPECT_EQ(read(x), Numbers{2046});
}

TEST(Stream, ReportsTheFirstErrorOnceAndGoesOn) {
  const Tensor out = floats({0});
  const Tensor quotient = integers({0});
  Stream stream;
  plan("Gather", {floats({1}), integers({5})}, {}, {out}).run(nullptr, 0, &stream);
  plan("Div", {quotient, integers({0})}, {}, {quotient}).run(nullptr, 0, &stream);
  try {
    stream.synchronize();
    FAIL() << "no error";
  } catch (const InputError& error) {
    EXPECT_NE(std::string(error.what()).find("Gather"), std::string::npos);
  }
  run_once(plan("Add", {out, 4}, {}, {out}), &stream);
  EXPECT_EQ(read(out), Numbers{4});
}

}  // namespace
}  // namespace frit::testing
