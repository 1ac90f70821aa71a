#include "cuda/driver/api.h"

#include <dlfcn.h>

#include <atomic>
#include <string>

#include "base/fail.h"
#include "os/locks.h"

namespace frit::cuda::api {
namespace {

constexpr const char* kLibrary = "libcuda.so.1";
constexpr const char* kAfterFork =
    "CUDA does not work in a fork of a process that has used it: start the process with 'spawn'";

// The driver is never closed, since memory may be freed while the process ends.
Functions driver;
// 1 more than the `fork_depth` of the process that opened the driver, or 0.
std::atomic<uint32_t> opener = 0;
Mutex opening;

std::string describe(Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  if (driver.error_name(result, &name) != kSuccess ||
      driver.error_text(result, &text) != kSuccess) {
    return fmt::format("error {}", result);
  }
  return fmt::format("{} ({})", text, name);
}

template <typename Pointer>
void find_symbol(void* library, const char* symbol, Pointer& pointer) {
  pointer = reinterpret_cast<Pointer>(dlsym(library, symbol));
  if (pointer != nullptr) return;
  fail<UnsupportedError>("NVIDIA's driver lacks {}: Frit needs a driver for CUDA 12 or later",
                         symbol);
}

void open_driver() {
  const std::scoped_lock lock(opening);
  if (opener != 0) return;
  void* library = dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    fail<ResourceError>("CUDA needs NVIDIA's driver, which cannot be loaded: {}", dlerror());
  }
#define FRIT_FIND(name, symbol, ...) find_symbol(library, #symbol, driver.name);
  FRIT_CUDA_FUNCTIONS(FRIT_FIND)
#undef FRIT_FIND
  const Result result = driver.init(0);
  // The parent may have used the driver through another library.
  if (result == kNotInitialized && fork_depth() > 0) throw ResourceError(kAfterFork);
  if (result != kSuccess) fail<ResourceError>("CUDA has no GPU to use: {}", describe(result));
  opener = fork_depth() + 1;
}

}  // namespace

const Functions& functions() {
  if (opener == 0) open_driver();
  if (is_forked()) throw ResourceError(kAfterFork);
  return driver;
}

bool is_forked() { return opener != 0 && opener != fork_depth() + 1; }

void throw_error(Result result, std::string_view doing) {
  const std::string message = fmt::format("CUDA failed to {}: {}", doing, describe(result));
  if (result == kOutOfMemory || result == kDeviceUnavailable) throw ResourceError(message);
  if (result == kUnsupportedPtxVersion) throw UnsupportedError(message);
  if (result == kInvalidHandle) throw InputError(message);  // only a caller's stream can be wrong
  throw InternalError(message);
}

}  // namespace frit::cuda::api
