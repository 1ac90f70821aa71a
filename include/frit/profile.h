// Where a call's time goes, and how fast this machine can be.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frit/export.h"

namespace frit {

/// One launch of a kernel, generated or native.
struct ProfiledStep {
  /// Names the kernel's operators and results. The text is for people, and its format may change.
  std::string name;
  /// The nodes of the model that the kernel computes.
  std::vector<std::string> nodes;
  /// When the launch began, in seconds from the start of the call.
  double start = 0;
  double seconds = 0;
  /// The arithmetic operations that the kernel does. A multiply-add counts twice. The count is not
  /// known for a native kernel.
  int64_t flops = 0;
  /// The bytes that the kernel reads and writes outside its scratch, with each element counted
  /// once.
  int64_t bytes = 0;
  /// On a GPU, the number of blocks.
  int threads = 1;
  /// The part of `flops` that the kernel does in dot products of bytes.
  int64_t byte_flops = 0;
};

/// The most work that a given number of threads can do in a second.
struct Limits {
  /// Operations per second, measured on float32 multiply-adds, each of which counts twice.
  double flops = 0;
  /// Bytes per second, read from main memory. Data that is in a cache comes faster.
  double bytes = 0;
  /// Operations per second in exact dot products of bytes, counted as `flops` are.
  double byte_flops = 0;
};

/// Measures this machine's limits, which takes about a tenth of a second. A `threads` of 0 means as
/// many threads as the process may use.
FRIT_API Limits measure_limits(int threads = 0);

}  // namespace frit
