#include "support/comparisons.h"

#include <cmath>

#include "base/text.h"
#include "loop/printer.h"

namespace frit::testing {

::testing::AssertionResult agree(const Tensor& found, const Tensor& wanted, double tolerance) {
  if (found.shape() != wanted.shape()) return ::testing::AssertionFailure() << "the shapes differ";
  for (int64_t i = 0, count = wanted.size(); i < count; ++i) {
    const Scalar a = Scalar::load(found.dtype(), found.data(), i);
    const Scalar b = Scalar::load(wanted.dtype(), wanted.data(), i);
    if (a == b) continue;
    const bool both_nan = std::isnan(a.real()) && std::isnan(b.real());
    const bool is_close = std::isfinite(b.real()) &&
                          std::abs(a.real() - b.real()) <= tolerance * (1 + std::abs(b.real()));
    if (is_float(a.dtype()) && (both_nan || is_close)) continue;
    return ::testing::AssertionFailure()
           << "element " << i << " is " << a.to_string() << ", not " << b.to_string();
  }
  return ::testing::AssertionSuccess();
}

std::string steps_of(const exec::ExecutionPlan& plan) {
  return join(plan.steps, " | ", [&](const exec::Step& step) {
    return step.kind == exec::Step::Kind::kHost ? "host"
                                                : stage_names(plan.launches[step.position].kernel);
  });
}

}  // namespace frit::testing
