#include "cuda/driver/context.h"

#include <array>

#include "base/fail.h"
#include "cuda/kernels/entries.h"

namespace frit::cuda {
namespace {

void refuse_if_too_old(const api::Functions& cuda, int device, int index) {
  int major = 0;
  int minor = 0;
  api::check(cuda.device_attribute(&major, api::kMajorCapability, device), "describe a GPU");
  api::check(cuda.device_attribute(&minor, api::kMinorCapability, device), "describe a GPU");
  if ((10 * major) + minor >= kLeastComputeCapability) return;
  std::array<char, 256> name{};
  api::check(cuda.device_name(name.data(), name.size() - 1, device), "describe a GPU");
  fail<UnsupportedError>("cuda:{} ({}) is sm_{}{}, but Frit needs sm_{} or later", index,
                         name.data(), major, minor, kLeastComputeCapability);
}

}  // namespace

GpuContext::GpuContext(int index) : functions_(api::functions()), index_(index) {
  int count = 0;
  api::check(functions_.device_count(&count), "count the GPUs");
  if (index >= count) {
    fail<ResourceError>("there is no cuda:{}: CUDA has {} GPU{}", index, count,
                        count == 1 ? "" : "s");
  }
  int device = 0;
  api::check(functions_.device(&device, index), "find a GPU");
  refuse_if_too_old(functions_, device, index);
  api::check(functions_.retain_primary_context(&context_, device), "open a GPU");
}

// In the default mode, a thread that allocates, frees or waits for a stream breaks the capture of
// a CUDA graph in any thread.
api::Result GpuContext::enter(int& capture_mode) const noexcept {
  const api::Result result = functions_.push_context(context_);
  capture_mode = api::kRelaxedCapture;
  if (result == api::kSuccess) functions_.exchange_capture_mode(&capture_mode);
  return result;
}

void GpuContext::leave(int capture_mode) const noexcept {
  functions_.exchange_capture_mode(&capture_mode);
  api::Context popped = nullptr;
  functions_.pop_context(&popped);
}

CurrentContext::CurrentContext(const GpuContext& context)
    : functions_(api::functions()), context_(context) {
  api::check(context.enter(capture_mode_), "enter a GPU's context");
}

CurrentContext::~CurrentContext() { context_.leave(capture_mode_); }

}  // namespace frit::cuda
