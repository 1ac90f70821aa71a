// A plan that is ready to run: its kernels compiled and its weights packed.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "loop/plan.h"
#include "runtime/block_pool.h"
#include "runtime/constant_store.h"
#include "runtime/schedule.h"
#include "runtime/target.h"

namespace frit::runtime {

/// What all the programs of one model share.
struct Resources {
  int threads = 1;
  ConstantStore constants;
  BlockPool arenas;
  BlockPool outputs;
};

class Program {
 public:
  /// `resources` must outlive the program.
  Program(loop::Plan plan, Target& target, Resources& resources);

  struct Result {
    std::vector<Tensor> outputs;
    int64_t launches = 0;
  };

  /// The inputs are dense, and have the shapes that the plan gives for `sizes`. A kernel's fault is
  /// an InputError. Any number of threads may run one program at once.
  Result run(std::span<const Tensor> inputs, const sym::Bindings& sizes) const;

  const loop::Plan& plan() const { return plan_; }

 private:
  std::shared_ptr<const Schedule> schedule_for(const sym::Bindings& sizes) const;
  void launch(int position, const Schedule::Step& step, std::span<std::byte* const> buffers,
              std::byte* arena) const;

  loop::Plan plan_;
  Resources* resources_;
  std::vector<CallablePtr> callables_;  // one for each launch
  std::vector<Memory> constants_;       // one for each array, if it is a constant

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const Schedule> last_schedule_;
};

}  // namespace frit::runtime
