#include "runtime/frame.h"

#include <algorithm>

#include "base/errors.h"
#include "base/ranges.h"
#include "runtime/profiler.h"
#include "runtime/thread_pool.h"

namespace frit::runtime {

using Home = loop::Array::Home;

Frame::Frame(const Program& program, Run& run)
    : program_(program),
      plan_(program.plan()),
      run_(run),
      own_arena_(run.arenas()),
      arrays_(plan_.arrays.size()),
      routines_(plan_.routines.size()) {
  for (int id = 0; id < count_of(arrays_); ++id) {
    const loop::Array& array = plan_.arrays[id];
    if (array.home != Home::kConstant) continue;
    arrays_[id] = {array.dtype, array.constant->shape(), program.constant(id)};
  }
}

Frame::Frame(const Program& program, Run& run, const Schedule& schedule, std::byte* arena)
    : Frame(program, run) {
  schedule_ = &schedule;
  arena_ = arena;
  place_arrays();
}

Frame::~Frame() {
  if (own_schedule_) program_.give_back(std::move(own_schedule_));
}

void Frame::set_sizes(const sym::Bindings& sizes) {
  if (!own_schedule_) own_schedule_ = program_.take_schedule();
  schedule_ = own_schedule_.get();
  if (!own_schedule_->set_sizes(sizes) && arena_ != nullptr) return;
  arena_ = own_arena_.reserve(schedule_->arena_bytes());
  place_arrays();
}

void Frame::place_arrays() {
  for (int id = 0; id < count_of(arrays_); ++id) {
    const loop::Array& array = plan_.arrays[id];
    if (array.home != Home::kArena || array.is_open) continue;
    arrays_[id] = {array.dtype, schedule_->shape(id), arena_ + schedule_->offset(id)};
  }
}

void Frame::execute(std::span<const View> inputs, std::span<Slot* const> results) {
  for (size_t i = 0; i < inputs.size(); ++i) arrays_[plan_.inputs[i]] = inputs[i];
  for (size_t i = 0; i < results.size(); ++i) {
    const int id = plan_.outputs[i];
    const loop::Array& array = plan_.arrays[id];
    if (array.is_open) continue;
    const std::vector<int64_t>& shape = schedule_->shape(id);
    arrays_[id] = {array.dtype, shape, results[i]->resize(array.dtype, shape)};
  }
  for (const auto& [kind, position] : plan_.steps) {
    kind == loop::Step::Kind::kLaunch ? launch(position) : run_routine(position, results);
  }
}

void Frame::launch(int position) {
  const Schedule::Launch& numbers = schedule_->launch(position);
  if (numbers.items == 0) return;
  const loop::Launch& planned = plan_.launches[position];
  buffers_.resize(std::max(buffers_.size(), planned.arrays.size()));
  std::ranges::transform(planned.arrays, buffers_.begin(),
                         [&](int id) { return arrays_[id].data; });
  const auto run_range = [&](int64_t begin, int64_t end, int seat) {
    for (; begin < end; begin += numbers.items_at_once) {
      run_.watch.check();
      const int status = program_.callable(position).run({
          .buffers = buffers_.data(),
          .sizes = numbers.sizes.data(),
          .scratch = arena_ + numbers.scratch_offset + (seat * numbers.scratch_stride),
          .begin = begin,
          .end = begin + std::min(numbers.items_at_once, end - begin),
          .watch = &run_.watch,
      });
      if (status == loop::kSuccess) continue;
      run_.watch.check();
      throw InputError(planned.faults[status]);
    }
  };
  if (run_.profiler != nullptr) run_.profiler->start();
  if (numbers.threads == 1) {
    run_range(0, numbers.items, 0);
  } else {
    run_in_parallel(numbers.threads, numbers.items, std::cref(run_range), &run_.watch);
  }
  if (run_.profiler != nullptr) {
    run_.profiler->finish(planned, arrays_, schedule_->sizes(), numbers.threads);
  }
  ++run_.launches;
}

void Frame::run_routine(int position, std::span<Slot* const> outputs) {
  const loop::Routine& routine = plan_.routines[position];
  auto& [slots, results, runner] = routines_[position];
  if (!runner) {
    slots = make_slots(routine.results.size(), run_.results());
    results = addresses_of(slots);
    runner = make_runner(routine, program_.callees(), run_);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const loop::Array& array = plan_.arrays[routine.results[i]];
    if (!array.is_open) slots[i].fix(arrays_[routine.results[i]]);
    if (array.is_open && array.home == Home::kOutput) results[i] = outputs[array.position];
  }
  const bool is_timed =
      run_.profiler != nullptr && std::holds_alternative<loop::Native>(routine.action);
  if (is_timed) run_.profiler->start();
  run_.watch.check();
  runner->execute({arrays_, schedule_->sizes()}, results);
  for (size_t i = 0; i < results.size(); ++i) arrays_[routine.results[i]] = results[i]->view();
  if (is_timed) run_.profiler->finish(routine, arrays_, schedule_->sizes());
  if (run_.loop_depth == 0) runner.reset();
}

}  // namespace frit::runtime
