// Where a call's time goes, and how fast this machine can be.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frit/export.h"

namespace frit {

/// One launch of a kernel, generated or native.
struct ProfiledStep {
  /// Its stages and its results. The text is for people, and its form may change.
  std::string name;
  /// The nodes of the model that it computes.
  std::vector<std::string> nodes;
  /// In seconds from the start of the call.
  double start = 0;
  double seconds = 0;
  /// The arithmetic that it does. A multiply-add counts twice, and a native kernel's is not known.
  int64_t flops = 0;
  /// What it reads and writes outside its scratch, with each element counted once.
  int64_t bytes = 0;
  int threads = 1;
};

/// The most that some threads do in a second.
struct Limits {
  /// Of float32 multiply-adds, each of which counts twice.
  double flops = 0;
  /// Read from main memory. Data that is in a cache comes faster.
  double bytes = 0;
};

/// Takes about a tenth of a second. 0 means as many threads as the process may use.
FRIT_API Limits measure_limits(int threads = 0);

}  // namespace frit
