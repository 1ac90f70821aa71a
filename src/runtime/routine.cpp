#include "runtime/routine.h"

#include <algorithm>
#include <optional>

#include "base/errors.h"
#include "base/ranges.h"

namespace frit::runtime {
namespace {

class NativeRunner : public Runner {
 public:
  NativeRunner(const loop::Routine& routine, Run& run)
      : routine_(routine), run_(run), inputs_(routine.operands.size()), scratch_(run.arenas()) {}

  void execute(const Surroundings& frame, std::span<Slot* const> results) override {
    std::ranges::transform(routine_.operands, inputs_.begin(),
                           [&](int id) { return frame.arrays[id]; });
    const auto& [kernel, has_planned_scratch] = std::get<loop::Native>(routine_.action);
    if (has_planned_scratch) {
      kernel(
          {inputs_, results.first(results.size() - 1), *results.back(), run_.watch, &run_.draws});
    } else {
      kernel({inputs_, results, scratch_, run_.watch, &run_.draws});
    }
    ++run_.launches;
  }

 private:
  const loop::Routine& routine_;
  Run& run_;
  std::vector<View> inputs_;
  Slot scratch_;
};

// Also runs the rest after a cut, which is a branch with one body and nothing to choose.
class BranchRunner : public Runner {
 public:
  BranchRunner(const loop::Routine& routine, std::span<const CalleePtr> callees, Run& run)
      : routine_(routine), callees_(callees), run_(run), sites_(routine.bodies.size()) {}

  void execute(const Surroundings& frame, std::span<Slot* const> results) override {
    const bool chooses = std::holds_alternative<loop::Branch>(routine_.action);
    const int64_t chosen = chooses ? frame.arrays[routine_.operands[0]].element(0).integer() : 0;
    expect(chosen >= 0 && chosen < count_of(sites_), "a selector gives the position of a body");
    std::optional<CallSite>& site = sites_[chosen];
    if (!site) site.emplace(routine_.bodies[chosen], 0, callees_, run_);
    site->capture(frame);
    site->call(results);
  }

 private:
  const loop::Routine& routine_;
  std::span<const CalleePtr> callees_;
  Run& run_;
  std::vector<std::optional<CallSite>> sites_;
};

}  // namespace

CallSite::CallSite(const loop::Routine::Body& body, int own_inputs,
                   std::span<const CalleePtr> callees, Run& run)
    : body_(&body),
      activation_(callees[body.function]->activate(run)),
      inputs_(own_inputs + body.captures.size()) {}

void CallSite::capture(const Surroundings& frame) {
  std::ranges::transform(body_->captures, inputs_.end() - count_of(body_->captures),
                         [&](int id) { return frame.arrays[id]; });
  sym::evaluate(body_->sizes, frame.sizes, sizes_);
}

std::unique_ptr<Runner> make_runner(const loop::Routine& routine,
                                    std::span<const CalleePtr> callees, Run& run) {
  if (std::holds_alternative<loop::Repeat>(routine.action)) {
    return make_repeater(routine, callees, run);
  }
  if (std::holds_alternative<loop::Native>(routine.action)) {
    return std::make_unique<NativeRunner>(routine, run);
  }
  return std::make_unique<BranchRunner>(routine, callees, run);
}

}  // namespace frit::runtime
