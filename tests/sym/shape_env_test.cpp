#include "sym/shape_env.h"

#include <gtest/gtest.h>

#include "frit/error.h"

namespace frit::sym {
namespace {

struct TwoSizes {
  TwoSizes(std::optional<int64_t> first, std::optional<int64_t> second)
      : a(env.new_size({.axis = 1, .tensor = "ids", .name = "a"}, first)),
        b(env.new_size({.position = 1, .axis = 1, .tensor = "mask", .name = "b"}, second)) {
    env.set_asker("node 'sum' (Add)");
  }

  const Check* first_failure(int64_t first, int64_t second) {
    const auto read = [&](const Source& source) { return source.position == 0 ? first : second; };
    return env.contract().bind(read, bound);
  }

  ShapeEnv env;
  Bindings bound;
  Expr a;
  Expr b;
};

TEST(ShapeEnv, SizesThatHappenToBeEqualStayDistinct) {
  TwoSizes sizes(4, 4);
  EXPECT_EQ(sizes.env.prove(equal(sizes.a, sizes.b)), Truth::kUnknown);
  EXPECT_EQ(evaluate(sizes.a * sizes.b, *sizes.env.values()), 16);
  EXPECT_TRUE(sizes.env.contract().checks.empty());
}

TEST(ShapeEnv, GuardRecordsTheAnswerAndNotTheValue) {
  TwoSizes sizes(3, 9);
  EXPECT_EQ(sizes.env.guard(at_least(sizes.a, sizes.b)), false);
  EXPECT_EQ(sizes.first_failure(7, 8), nullptr);
  EXPECT_NE(sizes.first_failure(8, 8), nullptr);
  EXPECT_EQ(sizes.env.guard(less(sizes.a, sizes.b)), true);
  EXPECT_EQ(sizes.env.contract().checks.size(), 1U);
}

TEST(ShapeEnv, WithoutACallGuardsTakeTheLikelyCase) {
  TwoSizes sizes(std::nullopt, std::nullopt);
  EXPECT_EQ(sizes.env.guard(equal(sizes.a, sizes.b)), true);
  EXPECT_EQ(sizes.env.facts().simplify(sizes.b), sizes.a);
  EXPECT_EQ(sizes.env.values(), nullptr);
}

TEST(ShapeEnv, FailedRequirementSpeaksInTheUsersNames) {
  TwoSizes sizes(16, 12);
  try {
    sizes.env.require(equal(sizes.a, sizes.b), "sizes that broadcast");
    FAIL() << "no error";
  } catch (const InputError& error) {
    EXPECT_STREQ(error.what(),
                 "input 'mask' has 12 on axis 1, but node 'sum' (Add) needs it to match 'ids' axis "
                 "1, which is 16");
  }
}

TEST(ShapeEnv, RequirementThatNoCallCanMeetBlamesTheModel) {
  TwoSizes sizes(std::nullopt, std::nullopt);
  EXPECT_THROW(sizes.env.require(equal(sizes.a + 1, sizes.a), "the impossible"), ModelError);
}

}  // namespace
}  // namespace frit::sym
