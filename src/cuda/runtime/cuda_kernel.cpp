#include "cuda/runtime/cuda_kernel.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <atomic>

namespace frit::cuda {
namespace {

std::atomic<uint64_t> kernels_made = 0;

}  // namespace

CudaKernel::CudaKernel(const loop::Kernel& kernel)
    : entries_(kernel),
      has_update_(
          std::ranges::count(kernel.stages, loop::Stage::Kind::kUpdate, &loop::Stage::kind) > 0),
      number_(kernels_made++) {}

CudaKernel::~CudaKernel() {
  if (module_ == nullptr) return;
  gpu_->retire(
      [module = module_](const api::Functions& cuda) { return cuda.unload_module(module); });
}

void CudaKernel::load(Gpu& gpu, const std::string& ptx) {
  gpu_ = &gpu;
  const CurrentContext cuda(gpu.context());
  std::array<char, 1024> log{};
  api::Module module = nullptr;
  const api::Result result = gpu.with_room([&] {
    // The driver overwrites the values. A number is passed in the place of a pointer.
    std::array options{api::kJitErrorLog, api::kJitErrorLogBytes};
    std::array<void*, 2> values{log.data(), api::pointer_to(log.size() - 1)};
    return cuda->load_module(&module, ptx.c_str(), options.size(), options.data(), values.data());
  });
  api::check(result, log[0] == 0 ? "load a kernel" : fmt::format("load a kernel ({})", log.data()));
  module_ = module;

  functions_.resize(entries_.count());
  for (int entry = 0; entry < entries_.count(); ++entry) {
    // A driver that loads lazily takes the memory for an entry only now.
    const auto find = [&] {
      return cuda->find_function(&functions_[entry], module_, entries_.name(entry).c_str());
    };
    api::check(gpu.with_room(find), "load a kernel");
    api::check(
        cuda->set_function_attribute(functions_[entry], api::kMaxDynamicShared, kMaxSharedBytes),
        "give a kernel its shared memory");
  }
}

}  // namespace frit::cuda
