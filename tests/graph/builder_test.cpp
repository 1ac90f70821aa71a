#include <gtest/gtest.h>

#include "frit/error.h"
#include "ops/common.h"
#include "support/test_graph.h"

namespace frit::testing {
namespace {

TEST(GraphBuilder, ShapeArithmeticLeavesNoNodeAndNoGuard) {
  TestGraph g;
  const Expr batch = g.size("batch");
  const Expr length = g.size("length");
  const Handle x = g.input({batch, length, 12});
  const Handle shape = call("Shape", {x});
  const Handle first =
      call("Unsqueeze", {call("Gather", {shape, g.scalar_integer(0)}), g.integers({0})});
  const Handle halved =
      call("Slice", {shape, g.integers({-1}), g.integers({INT64_MAX})}) / g.integers({2});
  const Handle target = call("Concat", {first, g.integers({-1}), halved}, {{"axis", 0}});
  const Handle kept =
      call("Where", {call("Equal", {target, g.integers({-2})}), g.integers({1}), target});
  const Handle y = call("Reshape", {x, kept});

  EXPECT_EQ(y.shape(), (Shape{batch, length * 2, 6}));
  EXPECT_EQ(g.finish({y}).nodes.size(), 1U);
  EXPECT_TRUE(g.env().contract().checks.empty());
}

TEST(GraphBuilder, SliceClampsWithAnExpression) {
  TestGraph g;
  const Handle part = call("Slice", {g.input({g.size("n")}), g.integers({2}), g.integers({5})});
  EXPECT_TRUE(g.env().contract().checks.empty());
  for (const auto& [n, wanted] : {std::pair(0, 0), {2, 0}, {4, 2}, {9, 3}}) {
    EXPECT_EQ(sym::evaluate(part.shape()[0], bind_sizes({n})), wanted);
  }
}

TEST(GraphBuilder, SizesDivideTowardsZero) {
  TestGraph g;
  const Handle shape = call("Shape", {g.input({g.size("n")})});
  const Handle quotient = (shape - g.integers({10})) / g.integers({-4});
  const Expr formula = g.builder().graph()[quotient.id].contents.value().at(0);
  for (int64_t n = 0; n < 20; ++n)
    EXPECT_EQ(sym::evaluate(formula, bind_sizes({n})), (n - 10) / -4);
}

TEST(Registry, RefusesMalformedAndDuplicateDefinitions) {
  const graph::OpDef incomplete = ops::unary("Twice", "2 X.", kFloatTypes);
  const graph::OpDef complete =
      graph::OpDef(incomplete).lower([](graph::Element& e) { return e.input(0) + e.input(0); });
  graph::Registry registry;
  EXPECT_THROW(registry.add(incomplete), ModelError);
  registry.add(complete);
  EXPECT_NE(registry.find("Twice"), nullptr);
  EXPECT_THROW(registry.add(complete), ModelError);
}

}  // namespace
}  // namespace frit::testing
