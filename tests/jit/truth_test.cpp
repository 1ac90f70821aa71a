// What a condition or an index means, for every dtype and however it comes to be decided.
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>
#include <limits>
#include <set>

#include "base/ranges.h"
#include "support/source_graph.h"

namespace frit::testing {
namespace {

struct Row {
  Tensor operand;
  int64_t branch = 0;
};

enum class Way : uint8_t { kConstant, kGuarded, kRunTime, kGeneral };

using Chooser = std::function<ValueId(SourceGraph&, ValueId)>;

ValueId cond(SourceGraph& g, ValueId condition) {
  return g.control("frit.Cond", {condition}, {giving(0), giving(1)})[0];
}

ValueId case_of_four(SourceGraph& g, ValueId index) {
  return g.control("frit.Case", {index}, {giving(0), giving(1), giving(2), giving(3)})[0];
}

// Gives 1 if the loop runs. The loop's body makes the test false.
ValueId while_once(SourceGraph& g, ValueId condition) {
  const auto body = [](SourceGraph& inner, const Values&) { return Values{inner.integer(1)}; };
  const auto test = [](SourceGraph& inner, const Values& in) {
    const auto first = [](SourceGraph&, const Values& captured) { return captured; };
    return inner.control("frit.Cond", {in[0]}, {{0, {in[1]}, first}, giving(0)});
  };
  return g.control("frit.While", {g.integer(0)}, {{1, {}, body}, {1, {condition}, test}})[0];
}

int64_t host_steps_in(const jit::Module& model) {
  return count_of(model.main().variants().back()->compiled.plan.host_steps);
}

void check_constants(const Chooser& choose, const std::vector<Row>& rows) {
  SourceGraph g;
  const auto chosen = [&](const Row& row) { return choose(g, g.constant(row.operand)); };
  const auto model = g.compile(map_to_vector(rows, chosen));
  const std::vector<Tensor> results = model->run({}).outputs;
  for (size_t i = 0; i < rows.size(); ++i) {
    EXPECT_EQ(view_of(results[i]).element(0).integer(), rows[i].branch) << "row " << i;
  }
  EXPECT_EQ(host_steps_in(*model), 0);
}

std::unique_ptr<jit::Module> check_inputs(const Chooser& choose, const std::vector<Row>& rows,
                                          const Options& options) {
  SourceGraph g;
  const std::vector<Dimension> shape(rows[0].operand.shape().size(), "");
  auto model = g.compile({choose(g, g.input("operand", rows[0].operand.dtype(), shape))}, options);
  for (size_t i = 0; i < rows.size(); ++i) {
    EXPECT_EQ(run_to_integer(*model, {rows[i].operand}), rows[i].branch) << "row " << i;
  }
  return model;
}

// The rows have one dtype and one rank.
void check(const Chooser& choose, const std::vector<Row>& rows, Way way) {
  if (way == Way::kConstant) {
    check_constants(choose, rows);
    return;
  }
  Options options;
  if (way == Way::kRunTime) options.disable_passes = {"select-branches"};
  if (way == Way::kGeneral) options.max_variants = 1;
  const auto model = check_inputs(choose, rows, options);
  std::set<int64_t> branches;
  for (const Row& row : rows) branches.insert(row.branch);
  const int kept = way == Way::kGuarded ? 0 : 1;
  EXPECT_EQ(host_steps_in(*model), kept);
  EXPECT_EQ(model->compilations(), count_of(branches) + kept);
}

std::vector<Row> scalar_rows(DType dtype) {
  const auto integer = [&](int64_t number) {
    return scalar_tensor(Scalar::from_integer(dtype, number));
  };
  const auto real = [&](double number) { return scalar_tensor(Scalar::from_real(dtype, number)); };
  std::vector<Row> rows{{integer(0), 0}, {integer(1), 1}, {integer(3), 1}, {integer(-1), 1}};
  rows.push_back({scalar_tensor(Scalar::highest(dtype)), 1});
  if (dtype_size(dtype) == 8 || is_float(dtype)) rows.push_back({integer(int64_t{1} << 32), 1});
  if (is_signed(dtype)) rows.push_back({scalar_tensor(Scalar::lowest(dtype)), 1});
  if (is_float(dtype)) {
    Tensor least_subnormal = real(0);
    std::memset(least_subnormal.data(), 1, 1);
    rows.insert(rows.end(), {{real(-0.0), 0},
                             {real(0.5), 1},
                             {least_subnormal, 1},
                             {real(std::numeric_limits<double>::quiet_NaN()), 1}});
  }
  return rows;
}

Row zeros(DType dtype, const std::vector<int64_t>& shape, int64_t branch) {
  Tensor tensor = Tensor::empty(dtype, shape);
  std::memset(tensor.data(), 0, view_of(tensor).bytes());
  return {tensor, branch};
}

std::vector<Row> index_rows(DType dtype) {
  const auto integer = [&](int64_t number) {
    return scalar_tensor(Scalar::from_integer(dtype, number));
  };
  std::vector<Row> rows{{integer(0), 0}, {integer(1), 1},  {integer(2), 2}, {integer(3), 3},
                        {integer(4), 3}, {integer(-1), 3}, {integer(-4), 3}};
  rows.push_back({scalar_tensor(Scalar::highest(dtype)), 3});
  if (dtype_size(dtype) == 8) rows.push_back({integer((int64_t{1} << 32) + 1), 3});
  if (is_signed(dtype)) rows.push_back({scalar_tensor(Scalar::lowest(dtype)), 3});
  return rows;
}

using Setting = std::tuple<DType, Way>;

std::string setting_name(const ::testing::TestParamInfo<Setting>& info) {
  constexpr std::array kWays = {"constant", "guarded", "run_time", "general"};
  const auto [dtype, way] = info.param;
  return std::string(dtype_name(dtype)) + "_" + kWays.at(static_cast<size_t>(way));
}

auto every_way(DTypeSet dtypes) {
  std::vector<DType> chosen(kDTypes.begin(), kDTypes.end());
  std::erase_if(chosen, [&](DType dtype) { return !dtypes.contains(dtype); });
  return ::testing::Combine(
      ::testing::ValuesIn(chosen),
      ::testing::Values(Way::kConstant, Way::kGuarded, Way::kRunTime, Way::kGeneral));
}

using Condition = ::testing::TestWithParam<Setting>;

TEST_P(Condition, ScalarIsTrueWhenNotZero) {
  const auto [dtype, way] = GetParam();
  check(cond, scalar_rows(dtype), way);
}

TEST_P(Condition, TensorIsTrueWhenItHasAnyElement) {
  const auto [dtype, way] = GetParam();
  check(cond, {zeros(dtype, {1}, 1), zeros(dtype, {0}, 0), zeros(dtype, {70}, 1)}, way);
  check(cond, {zeros(dtype, {2, 0}, 0), zeros(dtype, {1, 1}, 1), zeros(dtype, {0, 3}, 0)}, way);
}

INSTANTIATE_TEST_SUITE_P(Truth, Condition, every_way(kAllTypes), setting_name);

using Index = ::testing::TestWithParam<Setting>;

TEST_P(Index, PicksItsBranchOrElseTheLast) {
  const auto [dtype, way] = GetParam();
  check(case_of_four, index_rows(dtype), way);
}

INSTANTIATE_TEST_SUITE_P(Truth, Index, every_way(kIntegerTypes), setting_name);

TEST(Truth, WhileGoesByTheSameTable) {
  for (const DType dtype : kDTypes) {
    // No Scalar has a coded dtype. The tests in Python have those conditions.
    if (is_coded(dtype)) continue;
    SCOPED_TRACE(dtype_name(dtype));
    check_inputs(while_once, scalar_rows(dtype), {});
    check_inputs(while_once, {zeros(dtype, {1}, 1), zeros(dtype, {0}, 0)}, {});
  }
}

}  // namespace
}  // namespace frit::testing
