#include "runtime/bound_plan.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/checked.h"
#include "base/ranges.h"
#include "tensor/tensor.h"

namespace frit::runtime {
namespace {

using Home = exec::Array::Home;

struct FormulaHash {
  size_t operator()(const sym::Expr& formula) const { return formula.hash(); }
};

}  // namespace

BoundPlan::BoundPlan(const exec::ExecutionPlan& plan, const LoadedKernels& kernels,
                     const Device& device, int threads)
    : plan_(&plan),
      kernels_(&kernels),
      device_(&device),
      threads_(threads),
      lifetimes_(plan.steps.size()),
      binder_(device),
      launches_(plan.launches.size()),
      work_(plan.launches.size()),
      sweeps_(plan.sweeps.size()),
      scratches_(plan.host_steps.size()),
      shapes_(plan.arrays.size()),
      bytes_(plan.arrays.size()),
      places_(plan.arrays.size()) {
  const std::vector<int> first_writes = plan.first_writes();
  const std::vector<int> last_uses = plan.last_uses();
  std::vector<int> written;
  for (int id = 0; id < count_of(plan.arrays); ++id) {
    if (first_writes[id] == loop::kNone || plan.arrays[id].is_dynamically_typed) continue;
    if (plan.arrays[id].home == Home::kArena) {
      lifetimes_[first_writes[id]].begun.push_back(id);
      lifetimes_[last_uses[id]].ended.push_back(id);
    } else {
      outside_arena_.push_back(id);
    }
    written.push_back(id);
  }
  gather_formulas(written);
}

void BoundPlan::gather_formulas(std::span<const int> arrays) {
  std::unordered_map<sym::Expr, int, FormulaHash> positions;
  const auto position_of = [&](const sym::Expr& formula) {
    const auto [entry, is_new] = positions.try_emplace(formula, count_of(formulas_));
    if (is_new) formulas_.push_back(formula);
    return entry->second;
  };
  for (const int id : arrays) {
    array_numbers_.push_back({id, map_to_vector(plan_->arrays[id].shape, position_of)});
  }
  std::unordered_map<const LoadedKernel*, int> last_launches;
  for (int i = 0; i < count_of(plan_->launches); ++i) {
    Numbers numbers{i, map_to_vector(plan_->launches[i].sizes, position_of)};
    numbers.formulas.push_back(position_of(plan_->launches[i].cost.work));
    int& last = last_launches.try_emplace((*kernels_)[i].get(), loop::kNone).first->second;
    numbers.earlier = std::exchange(last, i);
    launch_numbers_.push_back(std::move(numbers));
  }
}

void BoundPlan::look_up(std::span<const int> formulas, std::vector<int64_t>& values) const {
  values.resize(formulas.size());
  std::ranges::transform(formulas, values.begin(), [&](int formula) { return values_[formula]; });
}

// Works out everything but the places in the arena.
void BoundPlan::bind_numbers() {
  sym::evaluate(formulas_, sizes_, values_);
  for (const Numbers& array : array_numbers_) {
    const int id = array.position;
    look_up(array.formulas, shapes_[id]);
    bytes_[id] = byte_count(plan_->arrays[id].dtype, shapes_[id]);
  }
  const auto value_of = [&](int formula) { return values_[formula]; };
  for (const Numbers& launch : launch_numbers_) {
    work_[launch.position] = values_[launch.formulas.back()];
    // Each layer's cache has a symbol of its own for its capacity, but the values tend to be equal.
    if (launch.earlier != loop::kNone &&
        std::ranges::equal(launch.formulas, launch_numbers_[launch.earlier].formulas, {}, value_of,
                           value_of)) {
      launches_[launch.position] = launches_[launch.earlier];
    } else {
      bind_launch(launch);
    }
  }
  for (int i = 0; i < count_of(sweeps_); ++i) {
    sweeps_[i] =
        bind_sweep(plan_->sweeps[i], {*plan_, *kernels_, sizes_, bytes_, work_, threads_}, binder_);
  }
}

bool BoundPlan::set_sizes(const sym::Bindings& sizes) {
  if (has_sizes_ && sizes == sizes_) return false;
  has_sizes_ = false;  // until all the numbers are filled in, since a size may overflow
  sizes_ = sizes;
  bind_numbers();
  arena_.clear();
  int step = 0;
  for (int i = 0; i < count_of(sweeps_); ++i) {
    if (!sweeps_[i].has_bands()) continue;
    const exec::Sweep& sweep = plan_->sweeps[i];
    for (; step < sweep.first_step; ++step) place_step(step);
    place_sweep(sweep, sweeps_[i]);
    step += count_of(sweep.members);
  }
  for (; step < count_of(plan_->steps); ++step) place_step(step);
  has_sizes_ = true;
  return true;
}

void BoundPlan::place_step(int step) {
  for (const int id : lifetimes_[step].begun) places_[id] = arena_.place(bytes_[id]);
  const auto [kind, position] = plan_->steps[step];
  if (kind == exec::Step::Kind::kLaunch) {
    BoundLaunch& launch = launches_[position];
    const int64_t bytes =
        checked_multiply(launch.partition.scratch_bytes, launch.partition.workers);
    launch.scratch_offset = bytes > 0 ? place_scratch(bytes) : 0;
  } else {
    bind_scratch(plan_->host_steps[position], scratches_[position]);
  }
  for (const int id : lifetimes_[step].ended) arena_.release(places_[id]);
}

// The launches of a sweep take turns, so all their arrays are in use until the last launch ends.
void BoundPlan::place_sweep(const exec::Sweep& sweep, BoundSweep& bound) {
  for (const exec::Sweep::Passing& passing : sweep.passing) bytes_[passing.array] = 0;
  const auto steps = std::span(lifetimes_).subspan(sweep.first_step, sweep.members.size());
  for (const Lifetimes& step : steps) {
    for (const int id : step.begun) places_[id] = arena_.place(bytes_[id]);
  }
  bound.workspace_offset = place_scratch(checked_multiply(bound.workspace_bytes, bound.workers));
  for (const Lifetimes& step : steps) {
    for (const int id : step.ended) arena_.release(places_[id]);
  }
  // The whole launches do not run, and so have no scratch.
  for (const exec::Step& step : std::span(plan_->steps).subspan(sweep.first_step, steps.size())) {
    launches_[step.position].partition = {};
  }
}

int64_t BoundPlan::planned_bytes() const {
  int64_t bytes = arena_bytes();
  for (const int id : outside_arena_) {
    bytes = checked_add(bytes, byte_count(plan_->arrays[id].dtype, shapes_[id]));
  }
  return bytes;
}

std::vector<BoundPlan::Allocation> BoundPlan::allocations() const {
  std::vector<Allocation> all;
  const std::vector<int> first_writes = plan_->first_writes();
  for (int i = 0; i < count_of(plan_->steps); ++i) {
    for (const int id : lifetimes_[i].ended) {
      all.push_back({first_writes[id], i, places_[id].begin, places_[id].end - places_[id].begin});
    }
    const auto [kind, position] = plan_->steps[i];
    const auto of_launch = [](const BoundLaunch& launch) {
      return Scratch{launch.scratch_offset,
                     launch.partition.scratch_bytes * launch.partition.workers};
    };
    const auto [offset, bytes] =
        kind == exec::Step::Kind::kLaunch ? of_launch(launches_[position]) : scratches_[position];
    const bool is_in_arena = kind == exec::Step::Kind::kLaunch || device_->place().is_host();
    if (bytes > 0 && is_in_arena) all.push_back({i, i, offset, bytes, true});
  }
  for (int i = 0; i < count_of(sweeps_); ++i) {
    const int first = plan_->sweeps[i].first_step;
    if (!sweeps_[i].has_bands()) continue;
    all.push_back({first, first + count_of(plan_->sweeps[i].members) - 1,
                   sweeps_[i].workspace_offset, sweeps_[i].workspace_bytes * sweeps_[i].workers,
                   true});
  }
  return all;
}

void BoundPlan::bind_launch(const Numbers& numbers) {
  const int position = numbers.position;
  const exec::Launch& planned = plan_->launches[position];
  BoundLaunch& launch = launches_[position];
  look_up(std::span(numbers.formulas).first(planned.sizes.size()), launch.sizes);
  binder_.bind(launch, planned.kernel, *(*kernels_)[position], work_[position], threads_);
}

void BoundPlan::bind_scratch(const exec::HostStep& step, Scratch& scratch) {
  const auto* native = std::get_if<exec::Native>(&step.action);
  if (native == nullptr || !native->scratch_bytes) return;
  scratch.bytes = sym::evaluate(*native->scratch_bytes, sizes_);
  if (device_->place().is_host()) scratch.offset = place_scratch(scratch.bytes);
}

// Scratch lasts for one step, so the next step may have the same place.
int64_t BoundPlan::place_scratch(int64_t bytes) {
  const ArenaLayout::Extent place = arena_.place(bytes);
  arena_.release(place);
  return place.begin;
}

}  // namespace frit::runtime
