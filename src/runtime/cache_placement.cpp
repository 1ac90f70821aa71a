#include "runtime/cache_placement.h"

#include <algorithm>

#include "base/checked.h"

namespace frit::runtime {
namespace {

// With room for half as many entries again, each entry is copied twice on average. The 16 spare a
// short cache its many early moves.
int64_t capacity_for(int64_t length) { return checked_add(length, (length / 2) + 16); }

bool appends(const exec::WriteCache& action) {
  return action.mode == exec::WriteCache::Mode::kAppend;
}

}  // namespace

CachePlacement::CachePlacement(const exec::ExecutionPlan& plan, const sym::Bindings& sizes,
                               std::span<const Tensor> inputs, const Destinations& destinations,
                               const Resources& model)
    : model_(&model) {
  for (const exec::HostStep& step : plan.host_steps) {
    const auto* action = std::get_if<exec::WriteCache>(&step.action);
    if (action == nullptr) continue;
    const int input = plan.arrays[step.operands[0]].position;
    const Tensor& past = inputs[input];
    Cache& cache =
        caches_.emplace_back(Cache{.action = action,
                                   .input = input,
                                   .output = plan.arrays[step.results[0]].position,
                                   .length = sym::evaluate(action->present.length, sizes),
                                   .past_shape = past.shape(),
                                   .present_shape = past.shape()});
    if (const std::optional<int64_t> capacity = capacity_of(past, action->axis)) {
      cache.past_shape[action->axis] = *capacity;
      cache.reads_in_place = true;
    }
    cache.capacity() = cache.length;
    choose_buffer(cache, past, destinations);
  }
}

void CachePlacement::choose_buffer(Cache& cache, const Tensor& past,
                                   const Destinations& destinations) const {
  const exec::WriteCache& action = *cache.action;
  const bool grows = cache.length > past.shape()[action.axis];
  // Otherwise the step writes over some entries of the past.
  const bool keeps_past = grows || appends(action);
  const auto out = std::ranges::find(destinations.shared, cache.output, &SharedPlace::output);
  if (out != destinations.shared.end()) {
    const Tensor& present = *out->tensor;
    if (out->input != cache.input || !(keeps_past || action.is_only_reader) ||
        !begins_with(present, past, action.axis) || present.shape()[action.axis] != cache.length) {
      return;
    }
    if (capacity_of(present, action.axis)) cache.in_place = present;
  } else if (destinations.grows_caches && !destinations.has_place(cache.output)) {
    cache.sharing = keeps_past && is_fed_back(past, model_) ? Sharing::kShared : Sharing::kPrivate;
    if (cache.sharing == Sharing::kPrivate) return;
    cache.in_place = extend_cache(past, action.axis, cache.length);
    if (grows) cache.capacity() = capacity_for(cache.length);
  }
  if (cache.in_place) cache.capacity() = capacity_of(*cache.in_place, action.axis).value();
}

// A step that is given its starts may find that it cannot stay in place.
bool CachePlacement::Cache::takes_room() const {
  return sharing && present_shape[action->axis] > length && !(in_place && appends(*action));
}

bool CachePlacement::takes_room() const { return std::ranges::any_of(caches_, &Cache::takes_room); }

void CachePlacement::give_up_room() {
  for (Cache& cache : caches_) {
    if (!cache.takes_room()) continue;
    cache.capacity() = cache.length;
    cache.in_place.reset();
    cache.sharing = Sharing::kPrivate;
  }
}

bool CachePlacement::reads_in_place(int input) const {
  const auto found = std::ranges::find(caches_, input, &Cache::input);
  return found != caches_.end() && found->reads_in_place;
}

void CachePlacement::set_capacities(sym::Bindings& sizes) const {
  for (const Cache& cache : caches_) {
    sizes.set(cache.action->past.capacity, cache.past_shape[cache.action->axis]);
    sizes.set(cache.action->present.capacity, cache.present_shape[cache.action->axis]);
  }
}

void CachePlacement::place(std::span<View> inputs, std::span<ResultBuffer> results) const {
  for (const Cache& cache : caches_) {
    View& past = inputs[cache.input];
    past.shape = cache.past_shape;
    if (cache.in_place) results[cache.output].offer({past.dtype, cache.present_shape, past.data});
  }
}

void CachePlacement::hand_over(std::span<Tensor> outputs) {
  for (Cache& cache : caches_) {
    Tensor& output = outputs[cache.output];
    const int axis = cache.action->axis;
    if (cache.in_place && output.data() == cache.in_place->data()) {
      output = std::move(*cache.in_place);
    } else if (cache.sharing || cache.in_place) {
      output =
          make_cache(output, axis, cache.length, cache.sharing.value_or(Sharing::kPrivate), model_);
    }
  }
}

}  // namespace frit::runtime
