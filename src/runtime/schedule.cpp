#include "runtime/schedule.h"

#include <algorithm>

#include "base/checked.h"
#include "base/ranges.h"
#include "base/tensor.h"
#include "runtime/arena.h"

namespace frit::runtime {
namespace {

using loop::Array;

// About three microseconds of vector code, which is twice what handing work to a thread costs.
constexpr int64_t kWorkPerThread = 100'000;

Schedule::Step make_step(const loop::Launch& launch, const sym::Bindings& sizes, int threads) {
  Schedule::Step step{.sizes = sym::evaluate(launch.sizes, sizes), .items = 1};
  sym::Bindings arguments;
  for (int id = 0; id < count_of(step.sizes); ++id) {
    arguments.set({sym::Symbol::Kind::kSize, id}, step.sizes[id]);
  }
  for (const loop::Axis& axis : launch.kernel.outer) {
    step.items = checked_multiply(step.items, sym::evaluate(axis.extent, arguments));
  }
  const int64_t useful = std::min(sym::evaluate(launch.work, sizes) / kWorkPerThread, step.items);
  step.threads = static_cast<int>(std::clamp<int64_t>(useful, 1, threads));
  if (step.items > 0) step.scratch_stride = sym::evaluate(launch.kernel.scratch_bytes, arguments);
  return step;
}

}  // namespace

Schedule::Schedule(const loop::Plan& plan, const sym::Bindings& call_sizes, int call_threads)
    : sizes(call_sizes), threads(call_threads), offsets(plan.arrays.size(), -1) {
  std::vector<const loop::Launch*> last_users(plan.arrays.size());
  for (const loop::Launch& launch : plan.launches) {
    for (const int id : launch.arrays) last_users[id] = &launch;
  }

  ArenaLayout arena;
  for (const loop::Launch& launch : plan.launches) {
    for (const int id : launch.arrays) {
      const Array& array = plan.arrays[id];
      if (array.home != Array::Home::kArena || offsets[id] >= 0) continue;
      offsets[id] = arena.place(byte_count(array.dtype, sym::evaluate(array.shape, sizes)));
    }
    Step& step = steps.emplace_back(make_step(launch, sizes, threads));
    step.scratch_offset = arena.place(checked_multiply(step.scratch_stride, step.threads));
    arena.release(step.scratch_offset);
    for (const int id : launch.arrays) {
      if (offsets[id] >= 0 && last_users[id] == &launch) arena.release(offsets[id]);
    }
  }
  arena_bytes = arena.peak();
  output_shapes = map_to_vector(
      plan.outputs, [&](int id) { return sym::evaluate(plan.arrays[id].shape, sizes); });
}

}  // namespace frit::runtime
