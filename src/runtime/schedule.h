// A plan with one call's numbers filled in.
#pragma once

#include <cstdint>
#include <vector>

#include "loop/plan.h"
#include "sym/substitute.h"

namespace frit::runtime {

struct Schedule {
  struct Step {
    std::vector<int64_t> sizes;
    int64_t items = 0;
    int threads = 1;
    int64_t scratch_offset = 0;  // in the arena
    int64_t scratch_stride = 0;  // from one thread's scratch to the next
  };

  Schedule(const loop::Plan& plan, const sym::Bindings& call_sizes, int call_threads);

  sym::Bindings sizes;
  int threads;
  std::vector<Step> steps;       // one for each launch
  std::vector<int64_t> offsets;  // for each array that lives in the arena
  int64_t arena_bytes = 0;
  std::vector<std::vector<int64_t>> output_shapes;
};

}  // namespace frit::runtime
