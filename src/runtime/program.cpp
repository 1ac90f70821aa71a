#include "runtime/program.h"

#include "base/errors.h"
#include "base/ranges.h"
#include "base/tensor.h"
#include "runtime/float_mode.h"
#include "runtime/thread_pool.h"

namespace frit::runtime {

using Home = loop::Array::Home;

Program::Program(loop::Plan plan, Target& target, Resources& resources)
    : plan_(std::move(plan)), resources_(&resources), constants_(plan_.arrays.size()) {
  const ParallelFor parallel_for = parallel_for_on(resources.threads);
  const auto kernel_of = [](const loop::Launch& launch) { return &launch.kernel; };
  callables_ = target.compile(map_to_vector(plan_.launches, kernel_of), parallel_for);
  for (const loop::Launch& launch : plan_.launches) {
    for (const int id : launch.arrays) {
      const loop::Array& array = plan_.arrays[id];
      if (array.home != Home::kConstant || constants_[id]) continue;
      constants_[id] = resources.constants.get(*array.constant, array.packing, parallel_for);
    }
  }
}

Program::Result Program::run(std::span<const Tensor> inputs, const sym::Bindings& sizes) const {
  const StandardFloatMode mode;
  const std::shared_ptr<const Schedule> schedule = schedule_for(sizes);
  resources_->arenas.tick();
  resources_->outputs.tick();
  const Memory arena = resources_->arenas.take(schedule->arena_bytes);

  Result result;
  for (int i = 0; i < count_of(plan_.outputs); ++i) {
    const DType dtype = plan_.arrays[plan_.outputs[i]].dtype;
    const std::vector<int64_t>& shape = schedule->output_shapes[i];
    const Memory memory = resources_->outputs.take(byte_count(dtype, shape));
    result.outputs.emplace_back(dtype, shape, memory.get(), std::vector<int64_t>(), memory);
  }

  const auto address = [&](int id) -> std::byte* {
    const loop::Array& array = plan_.arrays[id];
    if (array.home == Home::kArena) return arena.get() + schedule->offsets[id];
    if (array.home == Home::kConstant) return constants_[id].get();
    const Tensor& tensor =
        array.home == Home::kInput ? inputs[array.position] : result.outputs[array.position];
    return static_cast<std::byte*>(tensor.data());
  };
  std::vector<std::byte*> buffers;
  for (int i = 0; i < count_of(plan_.launches); ++i) {
    if (schedule->steps[i].items == 0) continue;
    buffers.clear();
    for (const int id : plan_.launches[i].arrays) buffers.push_back(address(id));
    launch(i, schedule->steps[i], buffers, arena.get());
    ++result.launches;
  }
  return result;
}

std::shared_ptr<const Schedule> Program::schedule_for(const sym::Bindings& sizes) const {
  std::unique_lock lock(mutex_);
  if (last_schedule_ && last_schedule_->sizes == sizes) return last_schedule_;
  lock.unlock();
  auto schedule = std::make_shared<const Schedule>(plan_, sizes, resources_->threads);
  lock.lock();
  last_schedule_ = schedule;
  return schedule;
}

void Program::launch(int position, const Schedule::Step& step, std::span<std::byte* const> buffers,
                     std::byte* arena) const {
  const auto run_range = [&](int64_t begin, int64_t end, int seat) {
    const int status = callables_[position]->run({
        .buffers = buffers.data(),
        .sizes = step.sizes.data(),
        .scratch = arena + step.scratch_offset + (seat * step.scratch_stride),
        .begin = begin,
        .end = end,
    });
    if (status != loop::kSuccess) throw InputError(plan_.launches[position].faults[status]);
  };
  run_in_parallel(step.threads, step.items, std::cref(run_range));
}

}  // namespace frit::runtime
