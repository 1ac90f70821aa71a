// A model's functions, and all that they share: options, kernels, weights and memory.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>

#include "jit/function.h"
#include "jit/store/plan_cache.h"
#include "os/locks.h"
#include "runtime/profiler.h"

namespace frit::jit {

/// The recalled variants of each function, by the function's identity.
using RecalledVariants = std::map<Digest, std::vector<RecalledVariant>>;

/// Where a module finds the work of earlier processes.
struct Caches {
  std::shared_ptr<runtime::ConstantStore> constants = std::make_shared<runtime::ConstantStore>();
  PlanCache plans;
  RecalledVariants variants;
};

/// Any number of threads may use a module at once.
class Module {
 public:
  /// The options have been through `checked_options`. Restores the recalled variants, or else
  /// compiles the likely variant, unless compiling needs a call's inputs.
  Module(graph::Graph source, Options options, std::shared_ptr<target::Target> target,
         Caches caches = {});

  struct Call {
    /// `main()`, or another function of the model's own graph.
    Function& function;
    /// The inputs are in the order of the function's graph, and match the graph's declarations.
    std::vector<Tensor> inputs;
    RandomKeys random_keys;
    /// The bytes of the inputs that are the caller's own copies on the device, which count against
    /// the memory limit.
    int64_t copied_bytes = 0;
  };

  /// The inputs are as `runtime::run_to_end` takes them.
  runtime::Outcome run(Call call, const runtime::Destinations& destinations,
                       Cancellation& cancellation, runtime::Profiler* profiler = nullptr);
  /// Calls `main()`, with no timeout.
  runtime::Outcome run(std::vector<Tensor> inputs, const RandomKeys& random_keys = {});
  std::vector<runtime::Profiler::Visit> profile(const Call& call);
  /// Compiles what a call needs. Only running can tell which bodies a call reaches, and at what
  /// sizes. So `prepare` runs the call if the call's variant has any body or continuation, and if
  /// the device is there. The inputs that guards may read are on the host.
  void prepare(Call call);

  /// Gives their recalled variants to a function of the model's own graph, and to the functions
  /// that it calls. No call has been made yet.
  void restore(Function& function, RecalledVariants recalled);

  const Function& main() const { return main_; }
  Function& main() { return main_; }
  /// The number of variants that all the functions have had.
  int64_t compilations() const { return compilations_; }

  // The module's functions use the members below.
  const Options& options() const { return options_; }
  target::Target& target() { return *target_; }
  runtime::Resources& resources() { return resources_; }
  const PlanCache& plans() const { return plans_; }
  void count_compilation() { ++compilations_; }
  /// Equal graphs share a function for as long as any variant calls that function.
  std::shared_ptr<Function> function_for(const std::shared_ptr<const graph::Graph>& body,
                                         std::shared_ptr<VariantCounter> variant_counter);

 private:
  void give_recalled_variants(Function& function);

  Options options_;
  std::shared_ptr<target::Target> target_;
  runtime::Resources resources_;
  PlanCache plans_;
  std::atomic<int64_t> compilations_ = 0;
  Mutex mutex_;
  std::map<Digest, std::weak_ptr<Function>> inner_;
  /// The map is empty except while restoring.
  RecalledVariants recalled_;
  Function main_;
};

/// See `Model::output_shapes`. The inputs that guards may read are on the host.
std::vector<std::optional<std::vector<int64_t>>> output_shapes(Module::Call call);

}  // namespace frit::jit
