// A graph and the variants that have been compiled for it. A call runs the first variant whose
// guards hold, or compiles one from its own sizes.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "driver/pipeline.h"
#include "runtime/program.h"

namespace frit::driver {

struct Variant {
  Variant(passes::CallShapes shapes, Planned planned, runtime::Target& target,
          runtime::Resources& resources);

  /// The call that it was compiled for, if any.
  passes::CallShapes example;
  sym::Contract contract;
  std::vector<int> ranks;
  std::vector<fusion::Refusal> refusals;
  runtime::Program program;
  mutable std::atomic<int64_t> last_use = 0;
};

using VariantPtr = std::shared_ptr<const Variant>;

/// Any number of threads may use one at once. Calls that have a variant go on while another
/// compiles.
class Function {
 public:
  /// `options.threads` is at least 1. Compiles the likely variant if the inputs' ranks are known.
  Function(graph::Graph source, Options options, std::unique_ptr<runtime::Target> target);

  /// The inputs are in the graph's order, dense, and as the graph declares them.
  runtime::Program::Result run(std::span<const Tensor> inputs);
  void prepare(std::span<const Tensor> inputs) { select(inputs); }

  const graph::Graph& source() const { return source_; }
  /// Oldest first.
  std::vector<VariantPtr> variants() const;
  int64_t compilations() const { return compilations_; }

  /// Takes a variant through the passes again, to show them at work.
  void replay(const Variant& variant, const Observer& observer);

 private:
  struct Match {
    VariantPtr variant;
    sym::Bindings sizes;
  };

  Match select(std::span<const Tensor> inputs);
  std::optional<Match> find(std::span<const Tensor> inputs) const;
  void compile(const passes::CallShapes& call);

  graph::Graph source_;
  Options options_;
  std::unique_ptr<runtime::Target> target_;
  runtime::Resources resources_;

  std::mutex compile_mutex_;
  mutable std::mutex variants_mutex_;
  std::vector<VariantPtr> variants_;
  std::atomic<int64_t> compilations_ = 0;
  mutable std::atomic<int64_t> clock_ = 0;
};

}  // namespace frit::driver
