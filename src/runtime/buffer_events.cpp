#include "runtime/buffer_events.h"

#include <algorithm>
#include <map>

#include "base/ranges.h"

namespace frit::runtime {
namespace {

// In how many places at once the step may read each array. Only one body of a branch runs, so an
// array that every branch captures counts once.
std::map<int, int> count_reads(const exec::HostStep& step) {
  std::map<int, int> counts;
  for (const exec::HostStep::Body& body : step.bodies) {
    std::map<int, int> in_body;
    for (const int id : body.captures) counts[id] = std::max(counts[id], ++in_body[id]);
  }
  for (const int id : step.operands) ++counts[id];
  return counts;
}

}  // namespace

std::vector<BufferEvents> find_buffer_events(const exec::ExecutionPlan& plan) {
  using enum exec::Array::Home;
  const std::vector<int> first_writes = plan.first_writes();
  const std::vector<int> last_uses = plan.last_uses();
  std::vector<int> host_steps;  // the host steps' positions among all the steps
  for (int i = 0; i < count_of(plan.steps); ++i) {
    if (plan.steps[i].kind == exec::Step::Kind::kHost) host_steps.push_back(i);
  }
  const auto host_step_at = [&](int i) -> const exec::HostStep& {
    return plan.host_steps[plan.steps[i].position];
  };
  const auto is_disposable = [&](int id) {
    return plan.arrays[id].home == kInput || plan.arrays[id].home == kOwnBuffer;
  };

  std::vector<BufferEvents> events(plan.steps.size());
  for (int id = 0; id < count_of(plan.arrays); ++id) {
    const exec::Array& array = plan.arrays[id];
    const auto next = std::ranges::upper_bound(host_steps, last_uses[id]);
    if (is_disposable(id) && next != host_steps.end()) events[*next].freed.push_back(id);
    const int writer = first_writes[id];
    if (writer == loop::kNone || array.home == kArena || array.is_dynamically_typed) continue;
    if (plan.steps[writer].kind == exec::Step::Kind::kLaunch ||
        !takes_buffers(host_step_at(writer).action)) {
      events[writer].allocated.push_back(id);
    }
  }
  for (const int i : host_steps) {
    for (const auto& [id, reads] : count_reads(host_step_at(i))) {
      if (is_disposable(id) && last_uses[id] == i && reads == 1) events[i].donated.push_back(id);
    }
  }
  return events;
}

}  // namespace frit::runtime
