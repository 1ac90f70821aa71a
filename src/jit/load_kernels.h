// Compiles the kernels of a plan on a model's threads.
#pragma once

#include "target/target.h"

namespace frit::jit {

/// `cancellation` can stop the compiling between two kernels.
runtime::LoadedKernels load_kernels(const exec::ExecutionPlan& plan, target::Target& target,
                                    int threads, Cancellation& cancellation);

}  // namespace frit::jit
