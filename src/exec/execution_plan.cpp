#include "exec/execution_plan.h"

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

}  // namespace frit::exec
