// The inline polynomials against the C library in double precision.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/ranges.h"
#include "cpu/cpu_target.h"
#include "support/test_graph.h"

namespace frit::testing {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

std::vector<double> run(std::string_view op, const std::vector<double>& values) {
  TestGraph g;
  g.finish({call(op, {g.input({g.size("n")})})});
  const auto target = cpu::make_cpu_target(cpu::host_machine());
  const GuardedProgram program(g.fuse({cpu::tuning_for(cpu::host_machine())}).plan, *target);
  return values_of(
      program.run({tensor_of(DType::kFloat32, values)}, bind_sizes({count_of(values)}))[0]);
}

void expect_accurate(std::string_view op, double (*reference)(double)) {
  // Floats of every magnitude and both signs, NaNs and subnormals among them.
  std::vector<double> xs{0.0,   kInfinity, -kInfinity, 1,      -1,    88.72,
                         88.73, 89.41,     89.42,      -103.9, -104.1};
  // The floats nearest to multiples of pi / 2, where a sine or a cosine all but vanishes.
  for (int64_t quarters = 1; quarters < (1 << 25); quarters += 1 + (quarters / 4096)) {
    xs.push_back(static_cast<float>(static_cast<double>(quarters) * std::numbers::pi / 2));
  }
  for (uint64_t bits = 1; bits < (uint64_t{1} << 32); bits += 8191) {
    xs.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  const std::vector<double> found = run(op, xs);
  for (int i = 0; i < count_of(xs); ++i) {
    const double wanted = reference(static_cast<float>(xs[i]));
    if (std::isnan(wanted)) {
      ASSERT_TRUE(std::isnan(found[i])) << op << " of " << xs[i];
    } else if (std::isinf(static_cast<float>(wanted))) {
      ASSERT_EQ(found[i], static_cast<float>(wanted)) << op << " of " << xs[i];
    } else {
      const double allowed = (4e-7 * std::abs(wanted)) + std::numeric_limits<float>::denorm_min();
      ASSERT_NEAR(found[i], wanted, allowed) << op << " of " << xs[i];
    }
  }
}

TEST(Math, ExpIsAccurate) { expect_accurate("Exp", ::exp); }
TEST(Math, LogIsAccurate) { expect_accurate("Log", ::log); }
TEST(Math, Expm1IsAccurate) { expect_accurate("Expm1", ::expm1); }
TEST(Math, Log1pIsAccurate) { expect_accurate("Log1p", ::log1p); }
TEST(Math, TanhIsAccurate) { expect_accurate("Tanh", ::tanh); }
TEST(Math, ErfIsAccurate) { expect_accurate("Erf", ::erf); }
TEST(Math, SinIsAccurate) { expect_accurate("Sin", ::sin); }
TEST(Math, CosIsAccurate) { expect_accurate("Cos", ::cos); }
TEST(Math, AtanIsAccurate) { expect_accurate("Atan", ::atan); }

TEST(Math, FunctionsBuiltOnThoseAreAccurate) {
  expect_accurate("Tan", ::tan);
  expect_accurate("Asin", ::asin);
  expect_accurate("Acos", ::acos);
  expect_accurate("Sinh", ::sinh);
  expect_accurate("Cosh", ::cosh);
  expect_accurate("Asinh", ::asinh);
  expect_accurate("Acosh", ::acosh);
  expect_accurate("Atanh", ::atanh);
}

TEST(Math, LimitsAreExact) {
  EXPECT_EQ(run("Erf", {-1e4, -4, 4, 1e30}), (std::vector<double>{-1, -1, 1, 1}));
  EXPECT_EQ(run("Tanh", {-1e4, -10, 10, 1e30}), (std::vector<double>{-1, -1, 1, 1}));
  EXPECT_EQ(run("Exp", {0, -3e38}), (std::vector<double>{1, 0}));
  EXPECT_EQ(run("Expm1", {0, -20, -3e38}), (std::vector<double>{0, -1, -1}));
  EXPECT_EQ(run("Sin", {0, std::numbers::pi / 2}), (std::vector<double>{0, 1}));
  EXPECT_EQ(run("Cos", {0, std::numbers::pi}), (std::vector<double>{1, -1}));
}

}  // namespace
}  // namespace frit::testing
