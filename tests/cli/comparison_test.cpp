#include "comparison.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

namespace frit::cli {
namespace {

using Names = std::vector<std::string>;

const Names kPasses{"first", "second", "third"};

bool is_on(const std::string& pass, const Names& disabled) {
  return std::ranges::count(disabled, pass) == 0;
}

Comparison compare_floats(std::vector<float> found, std::vector<float> expected,
                          const Tolerance& tolerance) {
  const std::vector<int64_t> shape{2, std::ssize(found) / 2};
  return compare({DType::kFloat32, shape, found.data()}, {DType::kFloat32, shape, expected.data()},
                 tolerance);
}

TEST(Culprit, IsThePassThatIsWrong) {
  for (const std::string& wrong : kPasses) {
    EXPECT_EQ(find_culprit(kPasses, [&](const Names& off) { return is_on(wrong, off); }), wrong);
  }
}

TEST(Culprit, IsFusionIfNoPassIsNeeded) {
  EXPECT_EQ(find_culprit(kPasses, [](const Names&) { return true; }), "fusion");
  EXPECT_EQ(find_culprit({}, [](const Names&) { return true; }), "fusion");
}

TEST(Culprit, IsTheLaterOfTwoThatAreWrongOnlyTogether) {
  const auto both = [](const Names& off) { return is_on("first", off) && is_on("second", off); };
  EXPECT_EQ(find_culprit(kPasses, both), "second");
}

TEST(Culprit, IsTheFirstEvenIfTheNextHidesIt) {
  const auto hidden = [](const Names& off) {
    return is_on("third", off) || (is_on("first", off) && !is_on("second", off));
  };
  EXPECT_EQ(find_culprit(kPasses, hidden), "first");
}

TEST(Comparison, NanAndInfinitiesEqualThemselves) {
  const std::vector<float> values{NAN, INFINITY, -INFINITY, 0};
  const Comparison comparison = compare_floats(values, values, {});
  EXPECT_EQ(comparison.count, 0);
  EXPECT_FALSE(comparison.worst);
}

TEST(Comparison, NoToleranceCoversNanOrAnInfinity) {
  const Comparison comparison = compare_floats({NAN, 1, 1, INFINITY, INFINITY, 1},
                                               {1, NAN, INFINITY, 1, -INFINITY, 1}, {1e9, 1e9});
  EXPECT_EQ(comparison.count, 5);
}

TEST(Comparison, TheWorstIsFurthestPastItsToleranceAndNotTheLargestError) {
  const Comparison comparison = compare_floats({1050, 1.5, 4, 1}, {1000, 1, 2, 1}, {0.1, 0.05});
  EXPECT_EQ(comparison.count, 2);
  EXPECT_EQ(comparison.worst->index, (std::vector<int64_t>{1, 0}));
  EXPECT_EQ(comparison.worst->error, 2);
  EXPECT_DOUBLE_EQ(comparison.worst->allowed, 0.25);
}

TEST(Comparison, LargeIntegersThatDifferByOneDiffer) {
  int64_t found = INT64_MAX;
  int64_t expected = INT64_MAX - 1;
  EXPECT_EQ(compare({DType::kInt64, {}, &found}, {DType::kInt64, {}, &expected}, {}).count, 1);
}

TEST(TypicalMagnitude, PassesOverZerosAndMasks) {
  std::vector<float> values{0, 0, 0, 0, -INFINITY, NAN, -3e38F, 1, -2, 3, 1};
  EXPECT_EQ(typical_magnitude({DType::kFloat32, {std::ssize(values)}, values.data()}), 2);
  EXPECT_EQ(typical_magnitude({DType::kFloat32, {6}, values.data()}), 0);
}

}  // namespace
}  // namespace frit::cli
