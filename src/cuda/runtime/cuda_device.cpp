#include "cuda/runtime/cuda_device.h"

#include <algorithm>

#include "base/fail.h"
#include "cuda/runtime/cuda_kernel.h"

namespace frit::cuda {
namespace {

// About as many threads as a GPU keeps at work: a hundred multiprocessors with a thousand each.
constexpr int64_t kResidentThreads = int64_t{1} << 17;

}  // namespace

CudaDevice::CudaDevice(frit::Device place) : Device(place) {
  try {
    gpu_ = &Gpu::open(place.index());
  } catch (const Error&) {
    why_missing_ = std::current_exception();
  }
}

CudaDevice::~CudaDevice() {
  if (gpu_ != nullptr) gpu_->free_idle();
}

Gpu& CudaDevice::gpu() const {
  if (gpu_ == nullptr) std::rethrow_exception(why_missing_);
  api::functions();  // refuses a forked process
  return *gpu_;
}

runtime::Partition CudaDevice::partition(const runtime::Workload& workload) const {
  const auto& kernel = static_cast<const CudaKernel&>(*workload.kernel);
  const Geometry geometry = kernel.entries().geometry(workload.sizes);
  expect(geometry.blocks >= 1 && geometry.blocks <= INT32_MAX, "a launch's blocks fit a grid");
  const bool may_be_serial = geometry.blocks == 1 && kernel.has_update();
  const int64_t threads =
      may_be_serial ? 1 : std::min(geometry.blocks * geometry.threads, kResidentThreads);
  return {.workers = static_cast<int>(geometry.blocks),
          .scratch_bytes = geometry.scratch_bytes,
          .block = {.entry = geometry.entry,
                    .threads = geometry.threads,
                    .shared_bytes = geometry.shared_bytes,
                    .team = geometry.team,
                    .depth = workload.work / threads}};
}

runtime::QueuePtr CudaDevice::open_queue(std::optional<void*> stream) {
  return gpu().open_queue(stream);
}

std::vector<Memory> CudaDevice::hold(std::span<const runtime::PackedConstant> constants) {
  return weights_.hold(gpu(), constants);
}

// The driver has no device pointer for the host's ordinary memory, nor for the memory of a GPU that
// this context has no peer access to.
bool CudaDevice::can_address(const void* address) const {
  api::Address on_device = 0;
  return CurrentContext(gpu().context())
             ->pointer_attribute(&on_device, api::kDevicePointer, api::address_of(address)) !=
         api::kInvalidValue;
}

void CudaDevice::record_stream(const void* address, void* stream) {
  if (stream != nullptr && stream != api::legacy_stream()) gpu().pool().share(address);
}

void CudaDevice::release_idle_memory() { gpu().free_idle(); }

}  // namespace frit::cuda
