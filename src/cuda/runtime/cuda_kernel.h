// A kernel's module, as the driver has compiled it for one GPU.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cuda/kernels/entries.h"
#include "cuda/runtime/gpu.h"

namespace frit::cuda {

class CudaKernel : public runtime::LoadedKernel, public std::enable_shared_from_this<CudaKernel> {
 public:
  /// A kernel that is never loaded still has its entries, and so can be planned with.
  explicit CudaKernel(const loop::Kernel& kernel);
  CudaKernel(const CudaKernel&) = delete;
  CudaKernel& operator=(const CudaKernel&) = delete;
  ~CudaKernel() override;

  /// `ptx` is what the entries generate.
  void load(Gpu& gpu, const std::string& ptx);

  const Entries& entries() const { return entries_; }
  /// Whether a thread may take all of its work in order, as in a scan or a scatter.
  bool has_update() const { return has_update_; }
  api::Function function(int entry) const { return functions_[entry]; }
  /// No other kernel of the process has this number, whereas addresses and handles are reused.
  uint64_t number() const { return number_; }

 private:
  Entries entries_;
  bool has_update_;
  uint64_t number_;
  Gpu* gpu_ = nullptr;
  api::Module module_ = nullptr;
  std::vector<api::Function> functions_;
};

}  // namespace frit::cuda
