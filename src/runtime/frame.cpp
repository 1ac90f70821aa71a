#include "runtime/frame.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "runtime/profiler.h"
#include "runtime/run_sweep.h"

namespace frit::runtime {

using enum exec::Array::Home;

Frame::Frame(const Program& program, Run& run)
    : program_(program),
      plan_(program.plan()),
      run_(run),
      own_arena_(run.arenas()),
      arrays_(plan_.arrays.size()),
      host_steps_(plan_.host_steps.size()),
      own_buffers_(make_result_buffers(plan_.own_buffer_count, run.results())),
      disposable_(host_steps_.empty() ? 0 : arrays_.size()) {
  program.hold_constants();
  for (int id = 0; id < count_of(arrays_); ++id) {
    const exec::Array& array = plan_.arrays[id];
    if (array.home == kOwnBuffer) disposable_[id] = &own_buffers_[array.position];
    if (array.home == kConstant) arrays_[id] = program.constant(id);
  }
}

Frame::Frame(const Program& program, Run& run, const BoundPlan& bound_plan, std::byte* arena)
    : Frame(program, run) {
  bound_plan_ = &bound_plan;
  arena_ = arena;
  place_arrays();
}

Frame::~Frame() {
  if (own_bound_plan_) program_.give_back(std::move(own_bound_plan_));
}

void Frame::set_sizes(const sym::Bindings& sizes) {
  if (!own_bound_plan_) own_bound_plan_ = program_.take_bound_plan(run_.threads);
  bound_plan_ = own_bound_plan_.get();
  if (own_bound_plan_->set_sizes(sizes)) has_arena_ = false;
}

void Frame::execute(const CallArguments& arguments) {
  if (!has_arena_) {
    arena_ = own_arena_.reserve(bound_plan_->arena_bytes());
    place_arrays();
  }
  for (size_t i = 0; i < arguments.inputs.size(); ++i) {
    arrays_[plan_.inputs[i]] = arguments.inputs[i];
  }
  for (size_t i = 0; i < arguments.donors.size() && !disposable_.empty(); ++i) {
    disposable_[plan_.inputs[i]] = arguments.donors[i];
  }
  if (!run_.is_on_host) align_inputs();
  outputs_ = arguments.results;
  try {
    run_steps();
  } catch (...) {
    run_.queue.submit();
    throw;
  }
  run_.queue.submit();
}

void Frame::place_arrays() {
  for (int id = 0; id < count_of(arrays_); ++id) {
    const exec::Array& array = plan_.arrays[id];
    if (array.home != kArena) continue;
    arrays_[id] = {array.dtype, bound_plan_->shape(id), arena_ + bound_plan_->offset(id)};
  }
  has_arena_ = true;
}

// A caller's slice of bytes may start anywhere, and so may an entry that a loop scans. Neither has
// a donor.
void Frame::align_inputs() {
  for (int i = 0; i < count_of(plan_.inputs); ++i) {
    View& input = arrays_[plan_.inputs[i]];
    if (reinterpret_cast<uintptr_t>(input.data) % program_.alignment(i) == 0) continue;
    if (aligned_inputs_.empty()) {
      aligned_inputs_ = make_result_buffers(plan_.inputs.size(), run_.results());
    }
    aligned_inputs_[i].assign(input);
    input.data = aligned_inputs_[i].view().data;
  }
}

void Frame::run_steps() {
  int next_sweep = 0;
  for (int i = 0; i < count_of(plan_.steps); ++i) {
    if (next_sweep < count_of(plan_.sweeps) && plan_.sweeps[next_sweep].first_step == i) {
      const exec::Sweep& sweep = plan_.sweeps[next_sweep];
      if (const BoundSweep& bound = bound_plan_->sweep(next_sweep++); bound.has_bands()) {
        launch_in_bands(sweep, bound);
        i += count_of(sweep.members) - 1;
        continue;
      }
    }
    const auto [kind, position] = plan_.steps[i];
    const BufferEvents& events = program_.events(i);
    if (kind == exec::Step::Kind::kLaunch) {
      allocate(events);
      launch(position);
    } else {
      free_dead_memory(events, i + 1 == count_of(plan_.steps));
      allocate(events);
      run_host_step(position, events);
    }
  }
}

ResultBuffer& Frame::buffer_of(int array) {
  const exec::Array& planned = plan_.arrays[array];
  return planned.home == kOutput ? *outputs_[planned.position] : own_buffers_[planned.position];
}

void Frame::allocate(const BufferEvents& events) {
  for (const int id : events.allocated) {
    const DType dtype = plan_.arrays[id].dtype;
    const std::vector<int64_t>& shape = bound_plan_->shape(id);
    arrays_[id] = {dtype, shape, buffer_of(id).resize(dtype, shape)};
  }
}

// Inside a loop, a frame keeps its memory for the next iteration. But a chain of cuts would then
// hold the memory of all its frames at once, so a frame before a cut keeps only small blocks.
void Frame::free_dead_memory(const BufferEvents& events, bool is_last_step) {
  const bool ends_in_cut = plan_.ends_in_cut();
  if (run_.loop_depth > 0 && !ends_in_cut) return;
  const int64_t least_bytes = run_.loop_depth > 0 ? BlockPool::kLeastPooledBytes : 0;
  for (const int id : events.freed) {
    if (disposable_[id] != nullptr) disposable_[id]->release(least_bytes);
  }
  // A continuation captures nothing in the arena.
  if (!is_last_step || !ends_in_cut || !own_arena_.memory()) return;
  own_arena_.release(least_bytes);
  has_arena_ = own_arena_.memory() != nullptr;
}

void Frame::launch(int position) {
  const BoundLaunch& bound = bound_plan_->launch(position);
  if (bound.items == 0) return;
  const exec::Launch& planned = plan_.launches[position];
  addresses_.resize(planned.arrays.size());
  std::ranges::transform(planned.arrays, addresses_.begin(),
                         [&](int id) { return arrays_[id].data; });
  const Queue::Request request{program_.kernel(position), bound, addresses_, arena_,
                               planned.faults};
  const std::optional<FloatMode> mode = run_.kernel_mode();
  if (run_.profiler == nullptr) {
    run_.queue.launch(request, run_.cancellation);
  } else {
    run_.profiler->start();
    const Seconds time = run_.queue.time(request, run_.cancellation);
    run_.profiler->finish(planned, arrays_, bound_plan_->sizes(), bound.partition.workers, time);
  }
  ++run_.launches;
}

// A profile shows the members one after the other, each with its time over all the bands.
void Frame::launch_in_bands(const exec::Sweep& sweep, const BoundSweep& bound) {
  const int count = count_of(sweep.members);
  allocate(program_.events(sweep.first_step + count - 1));
  if (run_.profiler != nullptr) run_.profiler->start();
  const std::optional<FloatMode> mode = run_.kernel_mode();
  const std::vector<Seconds> times = run_sweep(program_, sweep, bound, arrays_, arena_, run_);
  for (int i = 0; i < count_of(times); ++i) {
    run_.profiler->finish(plan_.launches[plan_.steps[sweep.first_step + i].position], arrays_,
                          bound_plan_->sizes(), bound.workers, times[i]);
  }
  run_.launches += count;
}

void Frame::run_host_step(int position, const BufferEvents& events) {
  const exec::HostStep& step = plan_.host_steps[position];
  auto& [buffers, results, runner] = host_steps_[position];
  if (!runner) {
    buffers = make_result_buffers(step.results.size(), run_.results());
    results = addresses_of(buffers);
    runner = make_runner(step, program_.callees(), run_);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const int id = step.results[i];
    if (plan_.arrays[id].home == kArena) {
      buffers[i].fix(arrays_[id]);
    } else {
      results[i] = &buffer_of(id);
    }
  }
  const BoundPlan::Scratch& scratch = bound_plan_->scratch(position);
  const bool is_timed = run_.profiler != nullptr && step.bodies.empty();
  if (is_timed) run_.profiler->start();
  run_.cancellation.check();
  runner->execute({.arrays = arrays_,
                   .sizes = bound_plan_->sizes(),
                   .scratch = {DType::kUInt8, {&scratch.bytes, 1}, arena_ + scratch.offset},
                   .donated = events.donated,
                   .buffers = disposable_},
                  results);
  for (size_t i = 0; i < results.size(); ++i) {
    const int id = step.results[i];
    const exec::Array& array = plan_.arrays[id];
    if (run_.loop_depth == 0) results[i]->shrink_to_fit();
    arrays_[id] = results[i]->view();
    expect(array.is_dynamically_typed ||
               (arrays_[id].dtype == array.dtype &&
                std::ranges::equal(arrays_[id].shape, bound_plan_->shape(id))),
           "a result has the type that was inferred for it");
  }
  if (is_timed) {
    run_.queue.wait();
    run_.profiler->finish(step, arrays_, bound_plan_->sizes());
  }
  if (run_.loop_depth == 0) runner.reset();
}

}  // namespace frit::runtime
