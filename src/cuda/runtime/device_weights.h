// A model's constants in a GPU's memory. Each is there once, whichever variants use it.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "cuda/runtime/gpu.h"
#include "runtime/device.h"

namespace frit::cuda {

class DeviceWeights {
 public:
  /// As `runtime::Device::hold`. The constants that are new lie in one block.
  std::vector<Memory> hold(Gpu& gpu, std::span<const runtime::PackedConstant> constants);

 private:
  /// The host has each constant once, so its address there stands for its content. A block on the
  /// GPU keeps its constants on the host, so that no other constant gets the same address.
  using Key = std::pair<const std::byte*, int64_t>;

  Mutex mutex_;
  std::map<Key, std::weak_ptr<std::byte>> copies_;
};

}  // namespace frit::cuda
