// What a `Stream` is if it wraps the caller's CUDA stream.
#pragma once

#include <mutex>

#include "eager/planned_call.h"

namespace frit::eager {

class DeviceStream {
 public:
  DeviceStream(Device place, void* handle);

  /// Puts the call's work on the stream. The memory has been checked.
  void run(const PlannedCall& call, const Addresses& addresses, void* workspace);
  /// As `Stream::synchronize`.
  void wait();

 private:
  std::unique_lock<std::mutex> lock();

  runtime::Device& device_;
  void* handle_;
  std::mutex mutex_;  // a user's kernel runs under the lock, so the lock must not delay a fork
  runtime::QueuePtr queue_;
};

}  // namespace frit::eager
