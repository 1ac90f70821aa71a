#include "runtime/host_step.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "base/ranges.h"

namespace frit::runtime {
namespace {

class NativeRunner : public Runner {
 public:
  NativeRunner(const exec::HostStep& host_step, Run& run)
      : host_step_(host_step),
        run_(run),
        inputs_(host_step.operands.size()),
        scratch_(run.arenas()) {}

  void execute(const FrameView& frame, std::span<ResultBuffer* const> results) override {
    std::ranges::transform(host_step_.operands, inputs_.begin(),
                           [&](int id) { return frame.arrays[id]; });
    const auto& [kernel, has_planned_scratch] = std::get<exec::Native>(host_step_.action);
    if (has_planned_scratch) {
      kernel({inputs_, results.first(results.size() - 1), *results.back(), run_.cancellation,
              &run_.random_keys});
    } else {
      kernel({inputs_, results, scratch_, run_.cancellation, &run_.random_keys});
    }
    ++run_.launches;
  }

 private:
  const exec::HostStep& host_step_;
  Run& run_;
  std::vector<View> inputs_;
  ResultBuffer scratch_;
};

// Also runs the rest after a cut, which is a branch with one body and nothing to choose.
class BranchRunner : public Runner {
 public:
  BranchRunner(const exec::HostStep& host_step, std::span<const CalleePtr> callees, Run& run)
      : host_step_(host_step), callees_(callees), run_(run), sites_(host_step.bodies.size()) {}

  void execute(const FrameView& frame, std::span<ResultBuffer* const> results) override {
    const bool chooses = std::holds_alternative<exec::Branch>(host_step_.action);
    const int64_t chosen = chooses ? frame.arrays[host_step_.operands[0]].element(0).integer() : 0;
    expect(chosen >= 0 && chosen < count_of(sites_), "a selector gives the position of a body");
    std::optional<CallSite>& site = sites_[chosen];
    if (!site) site.emplace(host_step_.bodies[chosen], 0, callees_, run_);
    site->capture(frame);
    site->call(results);
  }

 private:
  const exec::HostStep& host_step_;
  std::span<const CalleePtr> callees_;
  Run& run_;
  std::vector<std::optional<CallSite>> sites_;
};

}  // namespace

CallSite::CallSite(const exec::HostStep::Body& body, int own_inputs,
                   std::span<const CalleePtr> callees, Run& run)
    : body_(&body),
      invocation_(callees[body.function]->invoke(run)),
      inputs_(own_inputs + body.captures.size()) {}

void CallSite::capture(const FrameView& frame) {
  std::ranges::transform(body_->captures, inputs_.end() - count_of(body_->captures),
                         [&](int id) { return frame.arrays[id]; });
  sym::evaluate(body_->sizes, frame.sizes, sizes_);
}

std::unique_ptr<Runner> make_runner(const exec::HostStep& host_step,
                                    std::span<const CalleePtr> callees, Run& run) {
  if (std::holds_alternative<exec::Repeat>(host_step.action)) {
    return make_repeater(host_step, callees, run);
  }
  if (std::holds_alternative<exec::Native>(host_step.action)) {
    return std::make_unique<NativeRunner>(host_step, run);
  }
  return std::make_unique<BranchRunner>(host_step, callees, run);
}

}  // namespace frit::runtime
