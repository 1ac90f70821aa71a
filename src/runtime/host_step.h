// Runs the steps of a plan that are not launches.
#pragma once

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "exec/execution_plan.h"
#include "runtime/call.h"
#include "sym/substitute.h"

namespace frit::runtime {

/// What a host step sees of the frame that it runs in.
struct FrameView {
  std::span<const View> arrays;
  const sym::Bindings& sizes;
  /// The step's part of the arena, if the step states a size for its scratch.
  View scratch;
  /// `donated` is the step's `BufferEvents::donated`, and `buffers` has each array's buffer or
  /// null.
  std::span<const int> donated;
  std::span<ResultBuffer* const> buffers;

  /// The array's buffer if the step may take it over, and otherwise null.
  ResultBuffer* donor(int array) const {
    return std::ranges::binary_search(donated, array) ? buffers[array] : nullptr;
  }
};

/// One host step in one frame. Like an `Invocation`, a runner keeps its memory for the next time.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual void execute(const FrameView& frame, std::span<ResultBuffer* const> results) = 0;
};

std::unique_ptr<Runner> make_runner(const exec::HostStep& step, std::span<const CalleePtr> callees,
                                    Run& run);

/// The place from which a host step calls one of its bodies.
class CallSite {
 public:
  /// The step itself passes the first `own_inputs`, and the captures follow them.
  CallSite(const exec::HostStep::Body& body, int own_inputs, std::span<const CalleePtr> callees,
           Run& run);

  /// Takes the captures and sizes, which hold until the step ends.
  void capture(const FrameView& frame);
  View& input(int position) { return inputs_[position]; }
  /// The input's donor, which is null unless the step sets it.
  ResultBuffer*& donor(int position) { return donors_[position]; }
  void call(std::span<ResultBuffer* const> results) {
    invocation_->call({inputs_, sizes_, results, donors_});
  }

 private:
  const exec::HostStep::Body* body_;
  std::unique_ptr<Invocation> invocation_;
  std::vector<View> inputs_;
  std::vector<ResultBuffer*> donors_;
  std::vector<int64_t> sizes_;
};

// cache_writer.cpp
std::unique_ptr<Runner> make_cache_writer(const exec::HostStep& step, Run& run);
// native_runner.cpp
std::unique_ptr<Runner> make_native_runner(const exec::HostStep& step, Run& run);
// repeat.cpp
std::unique_ptr<Runner> make_repeater(const exec::HostStep& step,
                                      std::span<const CalleePtr> callees, Run& run);

}  // namespace frit::runtime
