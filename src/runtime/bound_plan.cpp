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

bool writes_nothing(const loop::Kernel& kernel, const sym::Bindings& arguments) {
  return std::ranges::none_of(kernel.buffers, [&](const loop::Buffer& buffer) {
    return buffer.role == loop::Buffer::Role::kOutput && sym::evaluate(buffer.size, arguments) != 0;
  });
}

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
      launches_(plan.launches.size()),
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
    // Each layer's cache has a symbol of its own for its capacity, but the values tend to be equal.
    if (launch.earlier != loop::kNone &&
        std::ranges::equal(launch.formulas, launch_numbers_[launch.earlier].formulas, {}, value_of,
                           value_of)) {
      launches_[launch.position] = launches_[launch.earlier];
    } else {
      bind_launch(launch);
    }
  }
}

bool BoundPlan::set_sizes(const sym::Bindings& sizes) {
  if (has_sizes_ && sizes == sizes_) return false;
  has_sizes_ = false;  // until all the numbers are filled in, since a size may overflow
  sizes_ = sizes;
  bind_numbers();
  arena_.clear();
  for (int i = 0; i < count_of(plan_->steps); ++i) {
    for (const int id : lifetimes_[i].begun) places_[id] = arena_.place(bytes_[id]);
    const auto [kind, position] = plan_->steps[i];
    if (kind == exec::Step::Kind::kLaunch) {
      BoundLaunch& launch = launches_[position];
      const int64_t bytes =
          checked_multiply(launch.partition.scratch_bytes, launch.partition.workers);
      launch.scratch_offset = bytes > 0 ? place_scratch(bytes) : 0;
    } else {
      bind_scratch(plan_->host_steps[position], scratches_[position]);
    }
    for (const int id : lifetimes_[i].ended) arena_.release(places_[id]);
  }
  has_sizes_ = true;
  return true;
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
  return all;
}

void BoundPlan::bind_launch(const Numbers& numbers) {
  const int position = numbers.position;
  const exec::Launch& planned = plan_->launches[position];
  BoundLaunch& launch = launches_[position];
  look_up(std::span(numbers.formulas).first(planned.sizes.size()), launch.sizes);
  for (int id = 0; id < count_of(launch.sizes); ++id) {
    arguments_.set({sym::Symbol::Kind::kSize, id}, launch.sizes[id]);
  }
  launch.items = 1;
  for (const loop::Axis& axis : planned.kernel.outer) {
    launch.items = checked_multiply(launch.items, sym::evaluate(axis.extent, arguments_));
  }
  const int64_t work = values_[numbers.formulas.back()];
  // An empty tensor may still have any number of rows.
  if (work == 0 || writes_nothing(planned.kernel, arguments_)) launch.items = 0;
  launch.partition = {};
  if (launch.items > 0) {
    launch.partition = device_->partition(
        {.kernel = (*kernels_)[position].get(),
         .sizes = launch.sizes,
         .items = launch.items,
         .work = work,
         .scratch_bytes = sym::evaluate(planned.kernel.scratch_bytes, arguments_),
         .threads = threads_});
  }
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
