#include "exec/execution_plan.h"

#include "base/ranges.h"

namespace frit::exec {

std::vector<int> ExecutionPlan::arrays_of(const Step& step) const {
  if (step.kind == Step::Kind::kLaunch) return launches[step.position].arrays;
  const HostStep& host_step = host_steps[step.position];
  std::vector<int> all = host_step.operands;
  all.insert(all.end(), host_step.results.begin(), host_step.results.end());
  for (const HostStep::Body& body : host_step.bodies) {
    all.insert(all.end(), body.captures.begin(), body.captures.end());
  }
  return all;
}

std::vector<int> ExecutionPlan::results_of(const Step& step) const {
  return step.kind == Step::Kind::kLaunch ? launches[step.position].results()
                                          : host_steps[step.position].results;
}

std::vector<int> ExecutionPlan::first_writes() const {
  std::vector<int> positions(arrays.size(), loop::kNone);
  for (int i = count_of(steps) - 1; i >= 0; --i) {
    for (const int id : results_of(steps[i])) positions[id] = i;
  }
  return positions;
}

std::vector<int> ExecutionPlan::last_uses() const {
  std::vector<int> positions(arrays.size(), loop::kNone);
  for (int i = 0; i < count_of(steps); ++i) {
    for (const int id : arrays_of(steps[i])) positions[id] = i;
  }
  return positions;
}

std::vector<const loop::Kernel*> ExecutionPlan::kernels() const {
  return map_to_vector(launches, [](const Launch& launch) { return &launch.kernel; });
}

bool ExecutionPlan::ends_in_cut() const {
  return !steps.empty() && steps.back().kind == Step::Kind::kHost &&
         std::holds_alternative<Continue>(host_steps[steps.back().position].action);
}

}  // namespace frit::exec
