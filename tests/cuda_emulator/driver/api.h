// NVIDIA's declarations of the driver's calls, which the library exports, and the emulator's own.
#pragma once

#include <cstdint>

#pragma GCC visibility push(default)
#include <cuda.h>

// A count for the whole process. The name is that of a member of `Counters`, of a driver call such
// as "cuMemAlloc", or "live_device_bytes" or "warp_instructions". Any other name gives all ones.
extern "C" uint64_t cuEmulatorCounter(const char* name);  // NOLINT(readability-identifier-naming)
#pragma GCC visibility pop
