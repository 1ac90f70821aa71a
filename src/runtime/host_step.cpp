#include "runtime/host_step.h"

#include <algorithm>
#include <optional>

#include "base/fail.h"
#include "base/ranges.h"
#include "runtime/transfers.h"

namespace frit::runtime {
namespace {

// A cut runs here too, as a branch with one body and nothing to choose.
class BranchRunner : public Runner {
 public:
  BranchRunner(const exec::HostStep& step, std::span<const CalleePtr> callees, Run& run)
      : step_(step), callees_(callees), run_(run), readback_(run), sites_(step.bodies.size()) {}

  void execute(const FrameView& frame, std::span<ResultBuffer* const> results) override {
    const bool chooses = std::holds_alternative<exec::Branch>(step_.action);
    const int64_t chosen =
        chooses ? readback_.read(frame.arrays[step_.operands[0]]).element(0).integer() : 0;
    expect(chosen >= 0 && chosen < count_of(sites_), "a selector gives the position of a body");
    std::optional<CallSite>& site = sites_[chosen];
    if (!site) site.emplace(step_.bodies[chosen], 0, callees_, run_);
    site->capture(frame);
    const std::vector<int>& captures = step_.bodies[chosen].captures;
    for (int i = 0; i < count_of(captures); ++i) site->donor(i) = frame.donor(captures[i]);
    site->call(results);
  }

 private:
  const exec::HostStep& step_;
  std::span<const CalleePtr> callees_;
  Run& run_;
  Readback readback_;
  std::vector<std::optional<CallSite>> sites_;
};

}  // namespace

CallSite::CallSite(const exec::HostStep::Body& body, int own_inputs,
                   std::span<const CalleePtr> callees, Run& run)
    : body_(&body),
      invocation_(callees[body.function]->invoke(run)),
      inputs_(own_inputs + body.captures.size()),
      donors_(inputs_.size()) {}

void CallSite::capture(const FrameView& frame) {
  std::ranges::transform(body_->captures, inputs_.end() - count_of(body_->captures),
                         [&](int id) { return frame.arrays[id]; });
  sym::evaluate(body_->sizes, frame.sizes, sizes_);
}

std::unique_ptr<Runner> make_runner(const exec::HostStep& step, std::span<const CalleePtr> callees,
                                    Run& run) {
  if (std::holds_alternative<exec::Repeat>(step.action)) {
    return make_repeater(step, callees, run);
  }
  if (std::holds_alternative<exec::Native>(step.action)) {
    return make_native_runner(step, run);
  }
  if (std::holds_alternative<exec::WriteCache>(step.action)) return make_cache_writer(step, run);
  return std::make_unique<BranchRunner>(step, callees, run);
}

}  // namespace frit::runtime
