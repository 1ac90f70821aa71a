// The target that runs kernels on NVIDIA's GPUs, as PTX that the driver compiles.
#pragma once

#include <memory>

#include "os/cache.h"
#include "target/target.h"

namespace frit::cuda {

/// The target generates each distinct kernel once, unless the cache has the kernel. Without the GPU
/// the PTX only goes to the cache. `host` folds constants.
std::unique_ptr<target::Target> make_cuda_target(Device place, std::unique_ptr<target::Target> host,
                                                 std::shared_ptr<Cache> cache);

std::shared_ptr<runtime::Device> make_cuda_device(Device place);

}  // namespace frit::cuda
