// An execution plan with one call's numbers filled in.
#pragma once

#include <span>
#include <vector>

#include "exec/execution_plan.h"
#include "runtime/arena.h"
#include "runtime/bound_sweep.h"
#include "runtime/device.h"
#include "sym/substitute.h"

namespace frit::runtime {

class BoundPlan {
 public:
  /// A part of the arena that is in use for some steps: an array, or the scratch of one step.
  struct Allocation {
    int first_step = 0;
    int last_step = 0;
    int64_t offset = 0;
    int64_t bytes = 0;
    bool is_scratch = false;
  };
  struct Scratch {
    int64_t offset = 0;  // in the arena
    int64_t bytes = 0;
  };

  /// The arguments outlive this object. There is a kernel for each launch.
  BoundPlan(const exec::ExecutionPlan& plan, const LoadedKernels& kernels, const Device& device,
            int threads);

  /// Allocates only the first time, so a loop may set the sizes at every iteration. Returns false
  /// if the bound plan had these sizes already.
  bool set_sizes(const sym::Bindings& sizes);

  int threads() const { return threads_; }
  const sym::Bindings& sizes() const { return sizes_; }
  const BoundLaunch& launch(int position) const { return launches_[position]; }
  const BoundSweep& sweep(int position) const { return sweeps_[position]; }
  /// The scratch of a native step that states the size of its scratch. Only the host's arena has
  /// a place for it.
  const Scratch& scratch(int host_step) const { return scratches_[host_step]; }
  /// The shape of an array that a step writes, unless the array is dynamically typed.
  const std::vector<int64_t>& shape(int array) const { return shapes_[array]; }
  int64_t offset(int array) const { return places_[array].begin; }
  int64_t arena_bytes() const { return arena_.peak(); }
  /// The arena and all the other arrays that steps write, apart from the dynamically typed ones.
  int64_t planned_bytes() const;
  std::vector<Allocation> allocations() const;

 private:
  /// The arrays of the arena that a step is the first to use, and the arrays that the step is the
  /// last to use.
  struct Lifetimes {
    std::vector<int> begun;
    std::vector<int> ended;
  };

  /// The formulas of an array's shape, or of a launch's sizes and then its work, as positions in
  /// `formulas_`.
  struct Numbers {
    int position = 0;  // of the array or the launch
    std::vector<int> formulas;
    /// For a launch: the last earlier launch of the same kernel, if any.
    int earlier = loop::kNone;
  };

  void gather_formulas(std::span<const int> arrays);
  void bind_numbers();
  void look_up(std::span<const int> formulas, std::vector<int64_t>& values) const;
  void bind_launch(const Numbers& numbers);
  void place_step(int step);
  void place_sweep(const exec::Sweep& sweep, BoundSweep& bound);
  void bind_scratch(const exec::HostStep& step, Scratch& scratch);
  int64_t place_scratch(int64_t bytes);

  const exec::ExecutionPlan* plan_;
  const LoadedKernels* kernels_;
  const Device* device_;
  int threads_;
  std::vector<Lifetimes> lifetimes_;  // for each step
  std::vector<int> outside_arena_;    // the other arrays that have a `shape`
  /// Each formula once. The layers of a model repeat their formulas, and a decoder has new sizes at
  /// every call.
  std::vector<sym::Expr> formulas_;
  std::vector<Numbers> array_numbers_;
  std::vector<Numbers> launch_numbers_;

  bool has_sizes_ = false;
  sym::Bindings sizes_;
  std::vector<int64_t> values_;  // of `formulas_`
  LaunchBinder binder_;
  ArenaLayout arena_;
  std::vector<BoundLaunch> launches_;
  std::vector<int64_t> work_;  // of each launch
  std::vector<BoundSweep> sweeps_;
  std::vector<Scratch> scratches_;
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<int64_t> bytes_;
  std::vector<ArenaLayout::Extent> places_;
};

}  // namespace frit::runtime
