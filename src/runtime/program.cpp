#include "runtime/program.h"

#include <mutex>

#include "base/ranges.h"
#include "os/thread_pool.h"

namespace frit::runtime {
namespace {

std::vector<PackedConstant> pack_constants(const exec::ExecutionPlan& plan, Resources& resources) {
  std::vector<PackedConstant> packed;
  for (Memory& memory : resources.constants->get(plan.arrays, parallel_for_on(resources.threads))) {
    const exec::Array& array = plan.arrays[packed.size()];
    const int64_t bytes =
        memory
            ? ConstantStore::Key::of({}, array.dtype, array.constant->shape(), array.packing).bytes
            : 0;
    packed.push_back({std::move(memory), bytes});
  }
  return packed;
}

std::vector<int64_t> input_alignments(const exec::ExecutionPlan& plan, frit::Device place) {
  std::vector<int64_t> alignments = map_to_vector(
      plan.inputs, [&](int id) -> int64_t { return dtype_size(plan.arrays[id].dtype); });
  if (place.is_host()) return alignments;
  for (const exec::Launch& launch : plan.launches) {
    for (size_t i = 0; i < launch.arrays.size(); ++i) {
      const exec::Array& array = plan.arrays[launch.arrays[i]];
      if (array.home != exec::Array::Home::kInput) continue;
      int64_t& alignment = alignments[array.position];
      alignment = std::max<int64_t>(alignment, dtype_size(launch.kernel.buffers[i].dtype));
    }
  }
  return alignments;
}

}  // namespace

Program::Program(const exec::ExecutionPlan& plan, LoadedKernels kernels,
                 std::vector<CalleePtr> callees, Resources& resources)
    : plan_(plan),
      kernels_(std::move(kernels)),
      callees_(std::move(callees)),
      device_(resources.device),
      threads_(resources.threads),
      packed_(pack_constants(plan, resources)),
      events_(find_buffer_events(plan)),
      alignments_(input_alignments(plan, device_->place())) {
  if (!resources.defers_constants) hold_constants();
}

void Program::hold_constants() const {
  if (holds_constants_) return;
  const std::scoped_lock lock(mutex_);
  if (!holds_constants_) constants_ = device_->hold(packed_);
  holds_constants_ = true;
}

std::unique_ptr<BoundPlan> Program::new_bound_plan() const {
  return std::make_unique<BoundPlan>(plan_, kernels_, *device_, threads_);
}

std::unique_ptr<BoundPlan> Program::take_bound_plan(int threads) const {
  {
    const std::scoped_lock lock(mutex_);
    if (idle_bound_plan_ && idle_bound_plan_->threads() == threads)
      return std::move(idle_bound_plan_);
  }
  return std::make_unique<BoundPlan>(plan_, kernels_, *device_, threads);
}

void Program::give_back(std::unique_ptr<BoundPlan> bound_plan) const {
  const std::scoped_lock lock(mutex_);
  idle_bound_plan_.swap(bound_plan);
}

}  // namespace frit::runtime
