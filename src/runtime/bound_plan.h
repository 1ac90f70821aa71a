// A plan with one call's numbers filled in.
#pragma once

#include <cstdint>
#include <vector>

#include "exec/execution_plan.h"
#include "runtime/arena.h"
#include "sym/substitute.h"

namespace frit::runtime {

class BoundPlan {
 public:
  struct Launch {
    std::vector<int64_t> sizes;
    int64_t items = 0;
    /// Between so many, a thread looks whether the call is to stop.
    int64_t items_at_once = 1;
    int threads = 1;
    int64_t scratch_offset = 0;  // in the arena
    int64_t scratch_stride = 0;  // from one thread's scratch to the next
  };

  /// What has a part of the arena for some steps: an array, or the scratch of a launch.
  struct Allocation {
    int first_step = 0;
    int last_step = 0;
    int64_t offset = 0;
    int64_t bytes = 0;
    bool is_scratch = false;
  };

  /// The plan outlives the bound plan.
  BoundPlan(const exec::ExecutionPlan& plan, int threads);

  /// Allocates only the first time, so a loop may call it at every iteration. Returns false if
  /// these were the sizes already.
  bool set_sizes(const sym::Bindings& sizes);

  const sym::Bindings& sizes() const { return sizes_; }
  const Launch& launch(int position) const { return launches_[position]; }
  /// Of an output, or of an array in the arena, unless it is open.
  const std::vector<int64_t>& shape(int array) const { return shapes_[array]; }
  int64_t offset(int array) const { return places_[array].begin; }
  int64_t arena_bytes() const { return arena_.peak(); }
  std::vector<Allocation> allocations() const;

 private:
  /// The arrays of the arena that a step is the first to use, and the last.
  struct Lifetimes {
    std::vector<int> begun;
    std::vector<int> ended;
  };

  void set_launch(const exec::Launch& planned, Launch& launch);

  const exec::ExecutionPlan* plan_;
  int threads_;
  std::vector<Lifetimes> lifetimes_;  // for each step

  bool has_sizes_ = false;
  sym::Bindings sizes_;
  sym::Bindings arguments_;  // of one kernel
  ArenaLayout arena_;
  std::vector<Launch> launches_;
  std::vector<std::vector<int64_t>> shapes_;
  std::vector<ArenaLayout::Extent> places_;
};

}  // namespace frit::runtime
