// Random formulas are built twice, as expressions and as plain arithmetic, and whatever is
// concluded of the expression is checked at every point where the facts hold.
#include "sym/facts.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "frit/error.h"
#include "support/random.h"

namespace frit::sym {
namespace {

using testing::Random;
using Point = std::array<int64_t, 4>;

constexpr std::array<Symbol, 4> kSymbols{{{Symbol::Kind::kSize, 0},
                                          {Symbol::Kind::kSize, 1},
                                          {Symbol::Kind::kIndex, 0},
                                          {Symbol::Kind::kIndex, 1}}};
const Expr kA = kSymbols[0];
const Expr kB = kSymbols[1];
const Expr kI = kSymbols[2];
const Expr kJ = kSymbols[3];

struct Formula {
  Expr expr;
  /// The formula's value at a point, which is NaN where a divisor is zero.
  std::function<double(const Point&)> value;
};

Formula random_formula(Random& random, int depth) {
  const int64_t kind = random.between(depth == 0 ? 9 : 0, 11);
  if (kind == 9) {
    const int64_t number = random.pick(std::array{-3, -1, 0, 1, 2, 3, 4, 8, 12});
    return {number, [=](const Point&) { return static_cast<double>(number); }};
  }
  if (kind > 9) {
    const int64_t which = random.between(0, 3);
    return {kSymbols[which], [=](const Point& point) { return static_cast<double>(point[which]); }};
  }
  const Formula a = random_formula(random, depth - 1);
  const Formula b = random_formula(random, random.between(0, 1) == 0 ? 0 : depth - 1);
  const auto combine = [&](const Expr& expr, double (*operation)(double, double)) {
    return Formula{expr, [=](const Point& point) {
                     const double x = a.value(point);
                     const double y = b.value(point);
                     return std::isnan(x + y) ? NAN : operation(x, y);
                   }};
  };
  switch (kind) {
    case 0:
    case 1: return combine(a.expr + b.expr, [](double x, double y) { return x + y; });
    case 2: return combine(a.expr - b.expr, [](double x, double y) { return x - y; });
    case 3:
    case 4: return combine(a.expr * b.expr, [](double x, double y) { return x * y; });
    case 5:
      return combine(floor_div(a.expr, b.expr),
                     [](double x, double y) { return y == 0 ? NAN : std::floor(x / y); });
    case 6:
      return combine(mod(a.expr, b.expr),
                     [](double x, double y) { return y == 0 ? NAN : x - (y * std::floor(x / y)); });
    case 7: return combine(min(a.expr, b.expr), [](double x, double y) { return std::min(x, y); });
    default: return combine(max(a.expr, b.expr), [](double x, double y) { return std::max(x, y); });
  }
}

struct Claim {
  Condition condition;
  std::function<std::optional<bool>(const Point&)> holds;
};

Claim random_claim(Random& random, int depth) {
  const Formula a = random_formula(random, depth);
  const Formula b = random_formula(random, 1);
  const auto relation = static_cast<Condition::Relation>(random.between(0, 2));
  return {{relation, a.expr, b.expr}, [=](const Point& point) -> std::optional<bool> {
            const double difference = b.value(point) - a.value(point);
            if (std::isnan(difference)) return std::nullopt;
            if (relation == Condition::Relation::kAtMost) return difference >= 0;
            return (difference == 0) == (relation == Condition::Relation::kEqual);
          }};
}

// Two sizes, an index below the second, and an index below 4.
Facts loop_facts() {
  Facts facts;
  facts.declare_index(kSymbols[2], kB);
  facts.declare_index(kSymbols[3], 4);
  return facts;
}

std::vector<Point> all_points() {
  std::vector<Point> points;
  for (const int64_t a : {0, 1, 2, 3, 4, 7, 12}) {
    for (const int64_t b : {1, 2, 3, 5}) {
      for (int64_t i = 0; i < b * 4; ++i) points.push_back({a, b, i / 4, i % 4});
    }
  }
  return points;
}

int64_t evaluate_at(const Expr& expr, const Point& point) {
  Bindings bindings;
  for (int i = 0; i < 4; ++i) bindings.set(kSymbols[i], point[i]);
  return evaluate(expr, bindings);
}

TEST(Facts, AgreeWithBruteForce) {
  int decided = 0;
  for (int seed = 0; seed < 6000; ++seed) {
    Random random(seed);
    Facts facts = loop_facts();
    std::vector<Point> points = all_points();
    for (int64_t i = random.between(0, 2); i > 0; --i) {
      const Claim assumed = random_claim(random, 1);
      std::erase_if(points, [&](const Point& point) { return assumed.holds(point) != true; });
      if (!points.empty()) facts.assume(assumed.condition);
    }
    const Formula formula = random_formula(random, 4);
    const Expr simple = facts.simplify(formula.expr);
    const Range range = facts.range(formula.expr);
    const Claim claim = random_claim(random, 3);
    const Truth truth = facts.prove(claim.condition);
    decided += truth != Truth::kUnknown && !points.empty() ? 1 : 0;

    SCOPED_TRACE("seed " + std::to_string(seed) + ": " + to_string(formula.expr) + "; " +
                 to_string(claim.condition));
    for (const Point& point : points) {
      if (const std::optional<bool> holds = claim.holds(point); holds && truth != Truth::kUnknown) {
        ASSERT_EQ(*holds, truth == Truth::kYes);
      }
      if (std::isnan(formula.value(point))) continue;
      const auto wanted = static_cast<int64_t>(formula.value(point));
      ASSERT_EQ(evaluate_at(formula.expr, point), wanted);
      ASSERT_EQ(evaluate_at(simple, point), wanted) << to_string(simple);
      ASSERT_TRUE(range.low <= wanted && wanted <= range.high);
    }
  }
  EXPECT_GT(decided, 1000);  // a prover that only says "unknown" passes the other checks
}

TEST(Facts, UndoTheIndexArithmeticOfReshapes) {
  const Facts facts = loop_facts();
  EXPECT_EQ(facts.simplify(floor_div((kA * kB) + kI, kB)), kA);
  EXPECT_EQ(facts.simplify(mod((kA * kB) + kI, kB)), kI);
  EXPECT_EQ(facts.simplify((floor_div(kA, kB) * kB * 3) + (mod(kA, kB) * 3)), kA * 3);
  EXPECT_EQ(facts.simplify(floor_div((kA * 4) + kJ, 12)), floor_div(kA, 3));
  EXPECT_EQ(facts.simplify(mod((kA * 4) + kJ, 12)), (mod(kA, 3) * 4) + kJ);
}

TEST(Facts, PutTheTwoPartsOfASplitTogetherAgain) {
  EXPECT_EQ(Facts().simplify(max(kA - 3, 0) + min(kA, 3)), kA);
  EXPECT_EQ(Facts().simplify(max(kA - kB, 0) + min(kB, kA)), kA);
}

TEST(Facts, KeepWhatAnEliminatedMinimumImplied) {
  Facts facts;
  facts.assume(equal(kA, min(kA, 512)));
  EXPECT_EQ(facts.simplify(min(kA, 512)), kA);
  EXPECT_EQ(facts.prove(at_most(kA, 512)), Truth::kYes);
  EXPECT_EQ(facts.prove(at_most(kA, 511)), Truth::kUnknown);
}

TEST(Expr, IsCanonical) {
  EXPECT_EQ((kA + kB) * (kA - kB), (kA * kA) - (kB * kB));
  EXPECT_EQ(min(kA, kB), min(kB, kA));
  EXPECT_EQ(floor_div(floor_div(kA, 2) + 1, 2), floor_div(kA + 2, 4));
  EXPECT_EQ(to_string(align(kA, 16) - (kB * 2)), "-2*s1 + 16*((s0 + 15) // 16)");
}

TEST(Expr, RefusesToOverflow) {
  EXPECT_THROW(kA * INT64_MAX * 2, ResourceError);
  EXPECT_THROW(evaluate_at(kA * kA, {int64_t{1} << 32, 0, 0, 0}), ResourceError);
}

}  // namespace
}  // namespace frit::sym
