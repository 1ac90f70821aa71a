#include "runtime/frame.h"

#include <algorithm>

#include "base/fail.h"
#include "base/ranges.h"
#include "os/thread_pool.h"
#include "runtime/profiler.h"

namespace frit::runtime {

using Home = exec::Array::Home;

Frame::Frame(const Program& program, Run& run)
    : program_(program),
      plan_(program.plan()),
      run_(run),
      own_arena_(run.arenas()),
      arrays_(plan_.arrays.size()),
      host_steps_(plan_.host_steps.size()) {
  for (int id = 0; id < count_of(arrays_); ++id) {
    const exec::Array& array = plan_.arrays[id];
    if (array.home != Home::kConstant) continue;
    arrays_[id] = {array.dtype, array.constant->shape(), program.constant(id)};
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
  if (!own_bound_plan_) own_bound_plan_ = program_.take_bound_plan();
  bound_plan_ = own_bound_plan_.get();
  if (!own_bound_plan_->set_sizes(sizes) && arena_ != nullptr) return;
  arena_ = own_arena_.reserve(bound_plan_->arena_bytes());
  place_arrays();
}

void Frame::place_arrays() {
  for (int id = 0; id < count_of(arrays_); ++id) {
    const exec::Array& array = plan_.arrays[id];
    if (array.home != Home::kArena || array.is_dynamically_typed) continue;
    arrays_[id] = {array.dtype, bound_plan_->shape(id), arena_ + bound_plan_->offset(id)};
  }
}

void Frame::execute(std::span<const View> inputs, std::span<ResultBuffer* const> results) {
  for (size_t i = 0; i < inputs.size(); ++i) arrays_[plan_.inputs[i]] = inputs[i];
  for (size_t i = 0; i < results.size(); ++i) {
    const int id = plan_.outputs[i];
    const exec::Array& array = plan_.arrays[id];
    if (array.is_dynamically_typed) continue;
    const std::vector<int64_t>& shape = bound_plan_->shape(id);
    arrays_[id] = {array.dtype, shape, results[i]->resize(array.dtype, shape)};
  }
  for (const auto& [kind, position] : plan_.steps) {
    kind == exec::Step::Kind::kLaunch ? launch(position) : run_host_step(position, results);
  }
}

void Frame::launch(int position) {
  const BoundPlan::Launch& numbers = bound_plan_->launch(position);
  if (numbers.items == 0) return;
  const exec::Launch& planned = plan_.launches[position];
  buffers_.resize(std::max(buffers_.size(), planned.arrays.size()));
  std::ranges::transform(planned.arrays, buffers_.begin(),
                         [&](int id) { return arrays_[id].data; });
  const auto run_range = [&](int64_t begin, int64_t end, int worker) {
    for (; begin < end; begin += numbers.items_at_once) {
      run_.cancellation.check();
      const int status = program_.callable(position).run({
          .buffers = buffers_.data(),
          .sizes = numbers.sizes.data(),
          .scratch = arena_ + numbers.scratch_offset + (worker * numbers.scratch_stride),
          .begin = begin,
          .end = begin + std::min(numbers.items_at_once, end - begin),
          .cancellation = &run_.cancellation,
      });
      if (status == loop::kSuccess) continue;
      run_.cancellation.check();
      throw InputError(planned.faults[status]);
    }
  };
  if (run_.profiler != nullptr) run_.profiler->start();
  if (numbers.threads == 1) {
    run_range(0, numbers.items, 0);
  } else {
    run_in_parallel(numbers.threads, numbers.items, std::cref(run_range), &run_.cancellation);
  }
  if (run_.profiler != nullptr) {
    run_.profiler->finish(planned, arrays_, bound_plan_->sizes(), numbers.threads);
  }
  ++run_.launches;
}

void Frame::run_host_step(int position, std::span<ResultBuffer* const> outputs) {
  const exec::HostStep& host_step = plan_.host_steps[position];
  auto& [buffers, results, runner] = host_steps_[position];
  if (!runner) {
    buffers = make_result_buffers(host_step.results.size(), run_.results());
    results = addresses_of(buffers);
    runner = make_runner(host_step, program_.callees(), run_);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    const exec::Array& array = plan_.arrays[host_step.results[i]];
    if (!array.is_dynamically_typed) buffers[i].fix(arrays_[host_step.results[i]]);
    if (array.is_dynamically_typed && array.home == Home::kOutput)
      results[i] = outputs[array.position];
  }
  const bool is_timed =
      run_.profiler != nullptr && std::holds_alternative<exec::Native>(host_step.action);
  if (is_timed) run_.profiler->start();
  run_.cancellation.check();
  runner->execute({arrays_, bound_plan_->sizes()}, results);
  for (size_t i = 0; i < results.size(); ++i) arrays_[host_step.results[i]] = results[i]->view();
  if (is_timed) run_.profiler->finish(host_step, arrays_, bound_plan_->sizes());
  if (run_.loop_depth == 0) runner.reset();
}

}  // namespace frit::runtime
