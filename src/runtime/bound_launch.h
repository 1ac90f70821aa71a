// Fills in what follows from a launch's size arguments.
#pragma once

#include "loop/ir.h"
#include "runtime/device.h"
#include "sym/substitute.h"

namespace frit::runtime {

class LaunchBinder {
 public:
  explicit LaunchBinder(const Device& device) : device_(&device) {}

  /// Sets the items and the partition of a launch that has its sizes.
  void bind(BoundLaunch& launch, const loop::Kernel& kernel, const LoadedKernel& loaded,
            int64_t work, int threads);

 private:
  const Device* device_;
  sym::Bindings arguments_;
};

}  // namespace frit::runtime
