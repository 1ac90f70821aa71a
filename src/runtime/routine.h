// Runs the steps of a plan that are not launches.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "loop/plan.h"
#include "runtime/callee.h"
#include "sym/substitute.h"

namespace frit::runtime {

/// What a routine sees of the frame that it runs in.
struct Surroundings {
  std::span<const View> arrays;
  const sym::Bindings& sizes;
};

/// One routine in one frame. Like an `Activation`, it keeps its memory for the next time.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual void execute(const Surroundings& frame, std::span<Slot* const> results) = 0;
};

std::unique_ptr<Runner> make_runner(const loop::Routine& routine,
                                    std::span<const CalleePtr> callees, Run& run);

/// The place from which a routine calls one of its bodies.
class CallSite {
 public:
  /// The routine itself passes the first `own_inputs`.
  CallSite(const loop::Routine::Body& body, int own_inputs, std::span<const CalleePtr> callees,
           Run& run);

  /// Takes the captures and sizes, which hold until the routine ends.
  void capture(const Surroundings& frame);
  View& input(int position) { return inputs_[position]; }
  void call(std::span<Slot* const> results) { activation_->call({inputs_, sizes_, results}); }

 private:
  const loop::Routine::Body* body_;
  std::unique_ptr<Activation> activation_;
  std::vector<View> inputs_;
  std::vector<int64_t> sizes_;
};

// repeat.cpp
std::unique_ptr<Runner> make_repeater(const loop::Routine& routine,
                                      std::span<const CalleePtr> callees, Run& run);

}  // namespace frit::runtime
