#include "runtime/bound_launch.h"

#include <algorithm>

#include "base/checked.h"
#include "base/ranges.h"

namespace frit::runtime {
namespace {

bool writes_nothing(const loop::Kernel& kernel, const sym::Bindings& arguments) {
  return std::ranges::none_of(kernel.buffers, [&](const loop::Buffer& buffer) {
    return buffer.role == loop::Buffer::Role::kOutput && sym::evaluate(buffer.size, arguments) != 0;
  });
}

}  // namespace

void LaunchBinder::bind(BoundLaunch& launch, const loop::Kernel& kernel, const LoadedKernel& loaded,
                        int64_t work, int threads) {
  for (int id = 0; id < count_of(launch.sizes); ++id) {
    arguments_.set({sym::Symbol::Kind::kSize, id}, launch.sizes[id]);
  }
  launch.items = 1;
  for (const loop::Axis& axis : kernel.outer) {
    launch.items = checked_multiply(launch.items, sym::evaluate(axis.extent, arguments_));
  }
  // An empty tensor may still have any number of rows.
  if (work == 0 || writes_nothing(kernel, arguments_)) launch.items = 0;
  launch.partition = {};
  if (launch.items == 0) return;
  launch.partition =
      device_->partition({.kernel = &loaded,
                          .sizes = launch.sizes,
                          .items = launch.items,
                          .work = work,
                          .scratch_bytes = sym::evaluate(kernel.scratch_bytes, arguments_),
                          .threads = threads});
}

}  // namespace frit::runtime
