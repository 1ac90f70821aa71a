// Times the kernels of one call.
#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "exec/execution_plan.h"
#include "frit/profile.h"
#include "sym/substitute.h"
#include "tensor/view.h"

namespace frit::runtime {

class Profiler {
 public:
  struct Visit {
    ProfiledStep figures;
    /// The plan's launch or host step, and the sizes of the step's variant.
    const void* step = nullptr;
    sym::Bindings sizes;
  };

  /// Call `start` just before a kernel runs, and `finish` just after. A launch that has no `start`
  /// of its own is taken to follow the launch before.
  void start() { started_ = now(); }
  /// `arrays` are the plan's arrays, and `sizes` are the variant's sizes.
  void finish(const exec::Launch& launch, std::span<const View> arrays, const sym::Bindings& sizes,
              int threads, Seconds time);
  /// The step has no bodies.
  void finish(const exec::HostStep& step, std::span<const View> arrays, const sym::Bindings& sizes);

  std::vector<Visit> take_visits() { return std::move(visits_); }

 private:
  double now() const;

  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  double started_ = 0;
  std::vector<Visit> visits_;
};

}  // namespace frit::runtime
