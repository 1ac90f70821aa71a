// A program as one call site runs it: the arena, the arrays' addresses and the host steps' state.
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

  const exec::ExecutionPlan& plan() const { return plan_; }
  /// See `BoundPlan::planned_bytes`. The sizes have been set.
  int64_t planned_bytes() const { return bound_plan_->planned_bytes(); }

  /// Call this before the first `execute`, and whenever the sizes may have changed.
  void set_sizes(const sym::Bindings& sizes);
  /// The inputs have the shapes that the plan gives for the sizes. The run's queue has started all
  /// the launches afterwards, even after an error, but they need not be done.
  void execute(const CallArguments& arguments);

 private:
  struct HostStepState {
    /// One buffer for each result. A result in the arena goes through its buffer, which is fixed to
    /// the result's place in the arena.
    std::vector<ResultBuffer> buffers;
    std::vector<ResultBuffer*> results;
    std::unique_ptr<Runner> runner;
  };

  void place_arrays();
  void align_inputs();
  void run_steps();
  ResultBuffer& buffer_of(int array);
  void allocate(const BufferEvents& events);
  void free_dead_memory(const BufferEvents& events, bool is_last_step);
  void launch(int position);
  void launch_in_bands(const exec::Sweep& sweep, const BoundSweep& bound);
  void run_host_step(int position, const BufferEvents& events);

  const Program& program_;
  const exec::ExecutionPlan& plan_;
  Run& run_;
  std::unique_ptr<BoundPlan> own_bound_plan_;
  const BoundPlan* bound_plan_ = nullptr;
  Block own_arena_;
  std::byte* arena_ = nullptr;
  bool has_arena_ = false;  // for the present sizes

  std::vector<View> arrays_;
  std::span<ResultBuffer* const> outputs_;
  std::vector<std::byte*> addresses_;  // of one launch's buffers
  std::vector<HostStepState> host_steps_;
  std::vector<ResultBuffer> own_buffers_;
  std::vector<ResultBuffer> aligned_inputs_;
  /// For each array, the buffer that this frame may donate or free: one of the frame's own buffers,
  /// or a donor that came with an input. Only a plan with host steps has entries.
  std::vector<ResultBuffer*> disposable_;
};

}  // namespace frit::runtime
