#include "fusion/own_buffers.h"

#include <map>

#include "graph/graph.h"

namespace frit::fusion {
namespace {

bool may_take_donor(const exec::Action& action, int result) {
  if (const auto* native = std::get_if<exec::Native>(&action)) return native->takes_buffers;
  const auto* branch = std::get_if<exec::Branch>(&action);
  return branch != nullptr && contains(branch->sequences, result);
}

}  // namespace

void give_own_buffers(exec::ExecutionPlan& plan) {
  using enum exec::Array::Home;
  const std::vector<int> last_uses = plan.last_uses();
  // A frame inside a loop frees nothing, so results whose lifetimes do not overlap share a buffer.
  std::multimap<int, int> buffers_by_last_use;
  const auto buffer_from_step = [&](int step) {
    const auto earliest = buffers_by_last_use.begin();
    const bool is_free = earliest != buffers_by_last_use.end() && earliest->first < step;
    return is_free ? buffers_by_last_use.extract(earliest).mapped() : plan.own_buffer_count++;
  };

  for (int i = 0; i < count_of(plan.steps); ++i) {
    if (plan.steps[i].kind != exec::Step::Kind::kHost) continue;
    const exec::HostStep& step = plan.host_steps[plan.steps[i].position];
    for (int result = 0; result < count_of(step.results); ++result) {
      const int id = step.results[result];
      exec::Array& array = plan.arrays[id];
      const bool may_grow =
          may_take_donor(step.action, result) && !graph::static_sizes(array.shape);
      if (array.home != kArena || !(array.is_dynamically_typed || may_grow)) continue;
      array.home = kOwnBuffer;
      array.position = buffer_from_step(i);
      buffers_by_last_use.emplace(last_uses[id], array.position);
    }
    if (!std::holds_alternative<exec::Continue>(step.action)) continue;
    for (const int id : step.bodies[0].captures) {
      if (plan.arrays[id].home != kArena) continue;
      plan.arrays[id].home = kOwnBuffer;
      plan.arrays[id].position = plan.own_buffer_count++;
    }
  }
}

}  // namespace frit::fusion
