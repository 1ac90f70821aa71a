// A GPU's primary context, which Frit shares with PyTorch and any other user of CUDA's runtime.
#pragma once

#include <memory>
#include <type_traits>

#include "cuda/driver/api.h"

namespace frit::cuda {

class GpuContext {
 public:
  /// Refuses a GPU that is missing or too old. The context is retained until the process ends.
  explicit GpuContext(int index);

  int index() const { return index_; }

  /// Calls `destroy` with the driver's functions, for a destructor. Nothing happens in a forked
  /// process, or once the driver has shut down as the process ends.
  template <typename Destroy>
  void clean_up(const Destroy& destroy) const noexcept {
    int capture_mode = 0;
    if (api::is_forked() || enter(capture_mode) != api::kSuccess) return;
    destroy(functions_);
    leave(capture_mode);
  }

 private:
  friend class CurrentContext;

  /// `capture_mode` gets the thread's earlier mode, which `leave` restores.
  api::Result enter(int& capture_mode) const noexcept;
  void leave(int capture_mode) const noexcept;

  const api::Functions& functions_;
  int index_;
  api::Context context_ = nullptr;
};

/// Makes the context current, and then gives the thread its earlier context back. The driver is
/// called through this object.
class CurrentContext {
 public:
  explicit CurrentContext(const GpuContext& context);
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext();

  const api::Functions* operator->() const { return &functions_; }

 private:
  const api::Functions& functions_;
  const GpuContext& context_;
  int capture_mode_ = 0;
};

/// Destroys a handle with one of the driver's functions.
template <typename Handle, auto kDestroy>
struct HandleDeleter {
  const GpuContext* context = nullptr;

  void operator()(Handle handle) const {
    context->clean_up([&](const api::Functions& cuda) { (cuda.*kDestroy)(handle); });
  }
};

template <typename Handle, auto kDestroy>
using OwnedHandle = std::unique_ptr<std::remove_pointer_t<Handle>, HandleDeleter<Handle, kDestroy>>;

}  // namespace frit::cuda
