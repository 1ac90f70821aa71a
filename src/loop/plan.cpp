#include "loop/plan.h"

namespace frit::loop {

std::vector<int> Plan::arrays_of(const Step& step) const {
  if (step.kind == Step::Kind::kLaunch) return launches[step.position].arrays;
  const Routine& routine = routines[step.position];
  std::vector<int> all = routine.operands;
  all.insert(all.end(), routine.results.begin(), routine.results.end());
  for (const Routine::Body& body : routine.bodies) {
    all.insert(all.end(), body.captures.begin(), body.captures.end());
  }
  return all;
}

std::vector<int> Plan::results_of(const Step& step) const {
  return step.kind == Step::Kind::kLaunch ? launches[step.position].results()
                                          : routines[step.position].results;
}

}  // namespace frit::loop
