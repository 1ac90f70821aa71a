// What tests compare: tensors within a tolerance, and the steps of plans.
#pragma once

#include <gtest/gtest.h>

#include <string>

#include "exec/execution_plan.h"
#include "frit/tensor.h"

namespace frit::testing {

/// Floats may differ by `tolerance` times their magnitude plus one.
::testing::AssertionResult agree(const Tensor& found, const Tensor& wanted, double tolerance);

/// The stages of each kernel, or "host", with bars between the steps.
std::string steps_of(const exec::ExecutionPlan& plan);

}  // namespace frit::testing
