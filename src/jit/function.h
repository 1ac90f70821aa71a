// A graph and the variants that have been compiled for it. A call runs the first variant whose
// guards hold, or compiles one from its own inputs.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "jit/variant.h"
#include "os/locks.h"

namespace frit::jit {

class Module;

/// The functions that start at the same cut of one graph. Each variant before the cut may leave a
/// rest of its own, so they share one allowance of variants: otherwise every cut would multiply it.
class VariantLimit {
 public:
  /// The one after the next cut. Too long a chain is a ResourceError.
  std::shared_ptr<VariantLimit> next();

  std::atomic<int> variants = 0;

 private:
  int cuts_ = 0;
  Mutex mutex_;
  std::shared_ptr<VariantLimit> next_;
};

/// A variant that an earlier process made.
struct RecalledVariant {
  VariantRequest request;
  std::string cause;
  /// Without it, the passes have to run again.
  std::optional<CompiledGraph> compiled;
};

/// Any number of threads may use one at once. Calls that have a variant go on while another
/// compiles.
class Function : public runtime::Callee {
 public:
  /// The identity of a model's own graph, whichever defaults it replaces. That of a body, or of the
  /// rest after a cut, is its digest.
  static constexpr Digest kMain{};

  Function(std::shared_ptr<const graph::Graph> source, Module& module, Digest identity,
           std::shared_ptr<VariantLimit> variant_limit = std::make_shared<VariantLimit>())
      : source_(std::move(source)),
        module_(module),
        identity_(identity),
        variant_limit_(std::move(variant_limit)) {}

  std::unique_ptr<runtime::Invocation> invoke(runtime::Run& run) override;

  /// Makes these variants again, as far as that works. No call has been made yet.
  void restore(std::vector<RecalledVariant> recalled);
  /// Compiles the likely variant, unless that needs a call.
  void compile_ahead();
  /// The variant for a call, whose sizes are then in `guards`. `cancellation` can stop the
  /// compiling, or the wait for another thread's.
  VariantPtr select(const runtime::CallArguments& arguments, GuardState& guards,
                    Cancellation& cancellation);

  const graph::Graph& source() const { return *source_; }
  Digest identity() const { return identity_; }
  /// Oldest first.
  std::vector<VariantPtr> variants() const;

  /// Takes a variant through the passes again, to show them at work.
  void replay(const Variant& variant, const Observer& observer) const;

 private:
  VariantPtr find(const runtime::CallArguments& arguments, GuardState& guards) const;
  std::string why_missed(const runtime::CallArguments& arguments) const;
  void compile(std::shared_ptr<const specialize::ExampleInputs> call, std::string cause,
               Cancellation& cancellation);
  void add(const VariantRequest& request, std::string cause, Cancellation& cancellation,
           std::optional<CompiledGraph> known = {});
  std::vector<runtime::CalleePtr> find_callees(CompiledGraph& compiled) const;
  void keep(VariantPtr variant);
  bool knows_ranks() const;
  bool is_inner() const { return identity_ != kMain; }

  std::shared_ptr<const graph::Graph> source_;
  Module& module_;
  Digest identity_;
  std::shared_ptr<VariantLimit> variant_limit_;

  ForkResetLock compiling_;
  int compiled_ = 0;
  mutable Mutex variants_mutex_;
  std::vector<VariantPtr> variants_;
  mutable int64_t clock_ = 0;
};

}  // namespace frit::jit
