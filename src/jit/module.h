// A model's functions, and all that they share: options, kernels, weights and memory.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <span>

#include "jit/function.h"
#include "os/locks.h"
#include "runtime/profiler.h"

namespace frit::jit {

/// By their functions' identities.
using RecalledVariants = std::map<Digest, std::vector<RecalledVariant>>;

/// Any number of threads may use one at once.
class Module {
 public:
  /// The options have been through `checked_options`. Restores what is recalled, or else
  /// compiles the likely variant, unless that needs a call.
  Module(graph::Graph source, Options options, std::shared_ptr<target::Target> target,
         std::shared_ptr<runtime::ConstantStore> constants =
             std::make_shared<runtime::ConstantStore>(),
         RecalledVariants recalled = {});

  struct Call {
    /// `main()`, or another function of the model's own graph.
    Function& function;
    /// In the order of the function's graph, and as that declares them.
    std::vector<Tensor> inputs;
    RandomKeys random_keys;
  };

  /// `places` is empty, or as for `runtime::run_to_end`.
  runtime::Outcome run(Call call, std::span<const View> places, Cancellation& cancellation,
                       runtime::Profiler* profiler = nullptr);
  /// Calls `main()`, with no timeout.
  runtime::Outcome run(std::vector<Tensor> inputs, const RandomKeys& random_keys = {});
  std::vector<runtime::Profiler::Visit> profile(const Call& call);
  /// Which bodies a call reaches, and at what sizes, only running can tell. So this runs the call
  /// if its variant has any.
  void prepare(Call call);

  /// Gives a function of the model's own graph, and those that it calls, their recalled variants.
  /// No call has been made yet.
  void restore(Function& function, RecalledVariants recalled);

  const Function& main() const { return main_; }
  Function& main() { return main_; }
  /// The variants that all the functions have had.
  int64_t compilations() const { return compilations_; }

  // For the functions.
  const Options& options() const { return options_; }
  target::Target& target() { return *target_; }
  runtime::Resources& resources() { return resources_; }
  void count_compilation() { ++compilations_; }
  /// Equal graphs share a function for as long as any variant calls it.
  std::shared_ptr<Function> function_for(const std::shared_ptr<const graph::Graph>& body,
                                         std::shared_ptr<VariantLimit> variant_limit);

 private:
  void give_recalled_variants(Function& function);

  Options options_;
  std::shared_ptr<target::Target> target_;
  runtime::Resources resources_;
  std::atomic<int64_t> compilations_ = 0;
  Mutex mutex_;
  std::map<Digest, std::weak_ptr<Function>> inner_;
  /// It is empty except while restoring.
  RecalledVariants recalled_;
  Function main_;
};

}  // namespace frit::jit
