#include "runtime/bound_plan.h"

#include <algorithm>

#include "base/checked.h"
#include "base/ranges.h"
#include "tensor/tensor.h"

namespace frit::runtime {
namespace {

using exec::Array;

// About three microseconds of vector code: an estimate of what makes waking a thread pay.
constexpr int64_t kWorkPerThread = 100'000;

// Some tens of milliseconds. A kernel that starts again may have to pack an operand again.
constexpr int64_t kWorkAtOnce = int64_t{1} << 28;

bool writes_nothing(const loop::Kernel& kernel, const sym::Bindings& arguments) {
  return std::ranges::none_of(kernel.buffers, [&](const loop::Buffer& buffer) {
    return buffer.role == loop::Buffer::Role::kOutput && sym::evaluate(buffer.size, arguments) != 0;
  });
}

}  // namespace

BoundPlan::BoundPlan(const exec::ExecutionPlan& plan, int threads)
    : plan_(&plan),
      threads_(threads),
      lifetimes_(plan.steps.size()),
      launches_(plan.launches.size()),
      shapes_(plan.arrays.size()),
      places_(plan.arrays.size()) {
  std::vector<int> last_steps(plan.arrays.size(), loop::kNone);
  for (int step = 0; step < count_of(plan.steps); ++step) {
    for (const int id : plan.arrays_of(plan.steps[step])) {
      if (plan.arrays[id].home != Array::Home::kArena || plan.arrays[id].is_dynamically_typed)
        continue;
      if (last_steps[id] == loop::kNone) lifetimes_[step].begun.push_back(id);
      last_steps[id] = step;
    }
  }
  for (int id = 0; id < count_of(plan.arrays); ++id) {
    if (last_steps[id] != loop::kNone) lifetimes_[last_steps[id]].ended.push_back(id);
  }
}

bool BoundPlan::set_sizes(const sym::Bindings& sizes) {
  if (has_sizes_ && sizes == sizes_) return false;
  has_sizes_ = false;  // until all is done, since a size may overflow
  sizes_ = sizes;
  arena_.clear();
  for (int i = 0; i < count_of(plan_->steps); ++i) {
    for (const int id : lifetimes_[i].begun) {
      sym::evaluate(plan_->arrays[id].shape, sizes_, shapes_[id]);
      places_[id] = arena_.place(byte_count(plan_->arrays[id].dtype, shapes_[id]));
    }
    const auto [kind, position] = plan_->steps[i];
    if (kind == exec::Step::Kind::kLaunch)
      set_launch(plan_->launches[position], launches_[position]);
    for (const int id : lifetimes_[i].ended) arena_.release(places_[id]);
  }
  for (const int id : plan_->outputs) {
    if (!plan_->arrays[id].is_dynamically_typed)
      sym::evaluate(plan_->arrays[id].shape, sizes_, shapes_[id]);
  }
  has_sizes_ = true;
  return true;
}

std::vector<BoundPlan::Allocation> BoundPlan::allocations() const {
  std::vector<Allocation> all;
  std::vector<int> first_steps(places_.size());
  for (int i = 0; i < count_of(plan_->steps); ++i) {
    for (const int id : lifetimes_[i].begun) first_steps[id] = i;
    for (const int id : lifetimes_[i].ended) {
      all.push_back({first_steps[id], i, places_[id].begin, places_[id].end - places_[id].begin});
    }
    const auto [kind, position] = plan_->steps[i];
    if (kind != exec::Step::Kind::kLaunch || launches_[position].scratch_stride == 0) continue;
    const Launch& launch = launches_[position];
    all.push_back({i, i, launch.scratch_offset, launch.scratch_stride * launch.threads, true});
  }
  return all;
}

void BoundPlan::set_launch(const exec::Launch& planned, Launch& launch) {
  sym::evaluate(planned.sizes, sizes_, launch.sizes);
  for (int id = 0; id < count_of(launch.sizes); ++id) {
    arguments_.set({sym::Symbol::Kind::kSize, id}, launch.sizes[id]);
  }
  launch.items = 1;
  for (const loop::Axis& axis : planned.kernel.outer) {
    launch.items = checked_multiply(launch.items, sym::evaluate(axis.extent, arguments_));
  }
  const int64_t work = sym::evaluate(planned.cost.work, sizes_);
  // An empty tensor may still have any number of rows.
  if (work == 0 || writes_nothing(planned.kernel, arguments_)) launch.items = 0;
  launch.items_at_once = std::max<int64_t>(launch.items / (1 + (work / kWorkAtOnce)), 1);
  const int64_t useful = std::min(work / kWorkPerThread, launch.items);
  launch.threads = static_cast<int>(std::clamp<int64_t>(useful, 1, threads_));
  launch.scratch_stride =
      launch.items > 0 ? sym::evaluate(planned.kernel.scratch_bytes, arguments_) : 0;
  launch.scratch_offset = 0;
  if (launch.scratch_stride == 0) return;
  const ArenaLayout::Extent scratch =
      arena_.place(checked_multiply(launch.scratch_stride, launch.threads));
  launch.scratch_offset = scratch.begin;
  arena_.release(scratch);
}

}  // namespace frit::runtime
