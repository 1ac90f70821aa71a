// What a launch and a graph's kernel node have in common.
#pragma once

#include "driver/driver.h"

namespace emulator {

// Checks a launch against the limits of the device and of the kernel, and copies its parameters.
KernelWork prepare_launch(const CUDA_KERNEL_NODE_PARAMS& launch);

}  // namespace emulator
