// A program as one place in one run runs it: its arena, its addresses and its host steps' state.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/host_step.h"
#include "runtime/program.h"

namespace frit::runtime {

class Frame {
 public:
  /// The program outlives the frame.
  Frame(const Program& program, Run& run);
  /// A frame whose sizes are set for good, and whose arena is the caller's.
  Frame(const Program& program, Run& run, const BoundPlan& bound_plan, std::byte* arena);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;
  ~Frame();

  /// Comes before the first `execute`, and whenever the sizes may have changed.
  void set_sizes(const sym::Bindings& sizes);
  /// The inputs have the shapes that the plan gives for the sizes. A kernel's fault is an
  /// InputError.
  void execute(std::span<const View> inputs, std::span<ResultBuffer* const> results);

 private:
  struct HostStepState {
    std::vector<ResultBuffer> buffers;
    std::vector<ResultBuffer*> results;
    std::unique_ptr<Runner> runner;
  };

  void place_arrays();
  void launch(int position);
  void run_host_step(int position, std::span<ResultBuffer* const> outputs);

  const Program& program_;
  const exec::ExecutionPlan& plan_;
  Run& run_;
  std::unique_ptr<BoundPlan> own_bound_plan_;
  const BoundPlan* bound_plan_ = nullptr;
  Block own_arena_;
  std::byte* arena_ = nullptr;
  std::vector<View> arrays_;
  std::vector<std::byte*> buffers_;  // of one launch
  std::vector<HostStepState> host_steps_;
};

}  // namespace frit::runtime
