#include "sym/shape_env.h"

#include <gtest/gtest.h>

#include "frit/error.h"

namespace frit::sym {
namespace {

struct TwoSizes {
  TwoSizes(std::optional<int64_t> first, std::optional<int64_t> second, ShapeEnv::Mode mode = {})
      : env(mode),
        a(env.new_size({.axis = 1, .tensor = "ids", .name = "a"}, first)),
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

TEST(ShapeEnv, GeneralVariantBroadcastsAnySizesWithoutAGuard) {
  TwoSizes sizes(2, 2, {.is_general = true});
  const Expr both = sizes.env.broadcast(sizes.a, sizes.b);
  EXPECT_FALSE(sizes.env.has_guards());
  EXPECT_EQ(sizes.env.broadcast(sizes.b, both), both);
  for (int64_t a = 0; a < 5; ++a) {
    for (int64_t b = 0; b < 5; ++b) {
      const bool fits = a == b || a == 1 || b == 1;
      ASSERT_EQ(sizes.first_failure(a, b) == nullptr, fits) << a << " and " << b;
      EXPECT_TRUE(!fits || evaluate(both, sizes.bound) == (a == 1 ? b : a)) << a << " and " << b;
    }
  }
}

TEST(ShapeEnv, SizeThatFollowsDataGetsAFormulaForAGuard) {
  ShapeEnv env;
  const Expr count = env.new_size({.name = "count", .is_data = true}, 3);
  EXPECT_EQ(env.guard(at_least(count, 1)), std::nullopt);
  EXPECT_EQ(env.indicator(at_least(count, 1)), min(count, 1));
  EXPECT_FALSE(env.has_guards());
}

TEST(ShapeEnv, SymbolIsNotReadBeforeOlderChecksHold) {
  TwoSizes sizes(2, 2);
  sizes.env.guard(equal(sizes.a, sizes.b));
  sizes.env.require(at_least(sizes.a, 2), "two");
  sizes.env.abbreviate(sizes.a - 2);
  EXPECT_EQ(sizes.first_failure(0, 1), sizes.env.contract().checks.data());
}

TEST(Condition, SurvivesTheWayThroughAnIndicator) {
  TwoSizes sizes(0, 0);
  const Expr a = sizes.a;
  const Expr b = sizes.b;
  for (const Condition& condition :
       {equal(a, 1), not_equal(a, b), less(a * 2, b - 1), at_least(a, 3), equal(a - b, -2)}) {
    const Expr truth = sizes.env.facts().simplify(indicator(condition));
    const Condition back = is_positive(truth);
    EXPECT_LE((back.left - back.right).weight(), 2) << to_string(back);
    for (int i = 0; i < 36; ++i) {
      ASSERT_EQ(sizes.first_failure(i / 6, i % 6), nullptr);
      EXPECT_EQ(evaluate(truth, sizes.bound), holds(condition, sizes.bound) ? 1 : 0);
      EXPECT_EQ(holds(back, sizes.bound), holds(condition, sizes.bound));
    }
  }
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
