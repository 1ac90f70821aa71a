// How any kernel is called, whether it is interpreted or compiled.
#pragma once

#include <cstddef>
#include <cstdint>

namespace frit {
class Cancellation;
}

namespace frit::loop {

struct KernelArguments {
  std::byte* const* buffers = nullptr;  // an address for each buffer that is not scratch
  const int64_t* sizes = nullptr;
  std::byte* scratch = nullptr;  // the calling thread's scratch
  int64_t begin = 0;             // the items to compute
  int64_t end = 0;
  Cancellation* cancellation = nullptr;  // polled in an item that takes long; may be null
};

/// What a kernel returns when no check failed. Otherwise it returns the check's fault, from 0 up.
inline constexpr int kSuccess = -1;
/// What a kernel returns when it finds that the call is cancelled.
inline constexpr int kStopped = -2;

}  // namespace frit::loop
