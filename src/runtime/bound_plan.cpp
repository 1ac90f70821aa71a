#include "runtime/bound_plan.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/checked.h"
#include "base/hash.h"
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

struct FormulasHash {
  size_t operator()(const std::vector<sym::Expr>& formulas) const {
    uint64_t hash = 0;
    for (const sym::Expr& formula : formulas) hash = mix(hash, formula.hash());
    return hash;
  }
};
using FirstPositions = std::unordered_map<std::vector<sym::Expr>, int, FormulasHash>;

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
  for (int id = 0; id < count_of(plan.arrays); ++id) {
    if (first_writes[id] == loop::kNone || plan.arrays[id].is_dynamically_typed) continue;
    if (plan.arrays[id].home == Home::kArena) {
      lifetimes_[first_writes[id]].begun.push_back(id);
      lifetimes_[last_uses[id]].ended.push_back(id);
    } else {
      outside_arena_.push_back(id);
    }
    alike_arrays_.push_back({id});
  }
  find_alike();
}

void BoundPlan::find_alike() {
  std::map<DType, FirstPositions> arrays;
  for (auto& [id, first] : alike_arrays_) {
    const exec::Array& array = plan_->arrays[id];
    first = arrays[array.dtype].try_emplace(array.shape, id).first->second;
  }
  std::map<const LoadedKernel*, FirstPositions> launches;
  for (int i = 0; i < count_of(plan_->launches); ++i) {
    std::vector<sym::Expr> formulas = plan_->launches[i].sizes;
    formulas.push_back(plan_->launches[i].cost.work);
    const auto found = launches[(*kernels_)[i].get()].try_emplace(std::move(formulas), i).first;
    alike_launches_.push_back({i, found->second});
  }
}

// Works out everything but the places in the arena.
void BoundPlan::bind_alike() {
  for (const auto& [id, first] : alike_arrays_) {
    if (id == first) {
      sym::evaluate(plan_->arrays[id].shape, sizes_, shapes_[id]);
      bytes_[id] = byte_count(plan_->arrays[id].dtype, shapes_[id]);
    } else {
      shapes_[id] = shapes_[first];
      bytes_[id] = bytes_[first];
    }
  }
  for (const auto& [position, first] : alike_launches_) {
    if (position == first) {
      bind_launch(position);
    } else {
      launches_[position] = launches_[first];
    }
  }
}

bool BoundPlan::set_sizes(const sym::Bindings& sizes) {
  if (has_sizes_ && sizes == sizes_) return false;
  has_sizes_ = false;  // until all the numbers are filled in, since a size may overflow
  sizes_ = sizes;
  bind_alike();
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

void BoundPlan::bind_launch(int position) {
  const exec::Launch& planned = plan_->launches[position];
  BoundLaunch& launch = launches_[position];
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
