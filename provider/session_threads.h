// Lends a session's thread pool to Frit, whose own pool then sleeps.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <atomic>
#include <cstdint>

#include "frit/model.h"

namespace frit::provider {

/// Any number of calls may use this object at once.
class SessionThreads {
 public:
  /// The result is valid for as long as the context.
  Executor executor(Ort::KernelContext context);

 private:
  std::atomic<int> threads_ = 1;
  std::atomic<uint64_t> calls_ = 0;
};

}  // namespace frit::provider
