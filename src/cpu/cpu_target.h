// The target that runs kernels as machine code in this process.
#pragma once

#include <memory>

#include "cpu/machine.h"
#include "os/cache.h"
#include "target/target.h"

namespace frit::cpu {

/// The target compiles each distinct kernel once, unless the cache has the kernel. The code is
/// freed when the target and all its callables have gone. Code that cannot run here only goes to
/// the cache, and the same kernel is compiled for the host to run in its place.
std::unique_ptr<target::Target> make_cpu_target(
    const Machine& machine, std::shared_ptr<Cache> cache = std::make_shared<Cache>());

}  // namespace frit::cpu
