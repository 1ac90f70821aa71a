// A GPU as one model sees it.
#pragma once

#include <exception>

#include "cuda/runtime/device_weights.h"

namespace frit::cuda {

/// Every kernel that this device is given must be a `CudaKernel`.
class CudaDevice : public runtime::Device {
 public:
  /// If the GPU cannot be opened now, it stays missing for this device.
  explicit CudaDevice(frit::Device place);
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  /// Gives the idle memory back, so that a model that has gone holds none.
  ~CudaDevice() override;

  /// Throws the reason if this process cannot use the GPU.
  Gpu& gpu() const;
  void expect_present() const override { gpu(); }

  runtime::Partition partition(const runtime::Workload& workload) const override;
  runtime::QueuePtr open_queue(std::optional<void*> stream) override;
  std::vector<Memory> hold(std::span<const runtime::PackedConstant> constants) override;

  bool can_address(const void* address) const override;
  void record_stream(const void* address, void* stream) override;
  void release_idle_memory() override;

 private:
  Gpu* gpu_ = nullptr;
  std::exception_ptr why_missing_;
  DeviceWeights weights_;
};

}  // namespace frit::cuda
