// A graph and the variants that have been compiled for it. A call runs the first variant whose
// guards hold, or compiles a variant from the call's own inputs.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "jit/variant.h"
#include "os/locks.h"
#include "runtime/transfers.h"

namespace frit::jit {

class Module;

/// Counts the variants of all the continuations at one depth of cuts in one graph. Each variant
/// before the cut may leave a continuation of its own, so the continuations share one variant
/// limit: otherwise every cut would multiply the number of variants.
class VariantCounter {
 public:
  /// The variant limit of the continuations after the next cut. Too long a chain of cuts is a
  /// ResourceError.
  std::shared_ptr<VariantCounter> next();

  std::atomic<int> variants = 0;

 private:
  int cuts_ = 0;
  Mutex mutex_;
  std::shared_ptr<VariantCounter> next_;
};

/// A variant that an earlier process made.
struct RecalledVariant {
  VariantRequest request;
  std::string cause;
  /// Without the compiled graph, the passes have to run again.
  std::optional<CompiledGraph> compiled;
};

/// Any number of threads may use a function at once. Calls that have a variant go on while another
/// call compiles.
class Function : public runtime::Callee {
 public:
  /// The identity of a model's own graph, whichever defaults the graph replaces and whichever
  /// outputs it has. The identity of a body or a continuation is its graph's digest.
  static constexpr Digest kMain{};

  Function(std::shared_ptr<const graph::Graph> source, Module& module, Digest identity,
           std::shared_ptr<VariantCounter> variant_counter = std::make_shared<VariantCounter>());

  std::unique_ptr<runtime::Invocation> invoke(runtime::Run& run) override;

  /// Makes these variants again, as far as that works. No call has been made yet.
  void restore(std::vector<RecalledVariant> recalled);
  /// Compiles the likely variant, unless there is a variant or compiling needs a call's inputs.
  void compile_ahead();
  /// The variant for a call, whose sizes are then in `guards`. `cancellation` can stop the
  /// compiling, or the wait while another thread compiles. The inputs are as the host reads them.
  /// If `readback` shows them, it fetches the inputs that guards need.
  VariantPtr select(const runtime::CallArguments& arguments, GuardState& guards,
                    Cancellation& cancellation, runtime::Readback* readback = nullptr);

  const graph::Graph& source() const { return *source_; }
  /// The strings of the graph's constants. Empty for a body or a continuation, whose strings are
  /// also those of the function around it.
  const StringTable& strings() const { return strings_; }
  Digest identity() const { return identity_; }
  /// The function's variants, oldest first.
  std::vector<VariantPtr> variants() const;

  /// Takes a variant through the passes again, to show the passes at work.
  void replay(const Variant& variant, const Observer& observer) const;

 private:
  VariantPtr find(const runtime::CallArguments& arguments, GuardState& guards,
                  runtime::Readback* readback) const;
  std::unique_lock<ForkResetLock> wait_to_compile(Cancellation& cancellation);
  std::string why_missed(const runtime::CallArguments& arguments) const;
  /// `call` is null for the likely variant.
  void compile(const runtime::CallArguments* call, Cancellation& cancellation);
  void add(const VariantRequest& request, std::string cause, CompiledGraph compiled,
           Cancellation& cancellation);
  std::vector<runtime::CalleePtr> find_callees(CompiledGraph& compiled) const;
  void keep(VariantPtr variant);
  bool knows_ranks() const;
  bool is_inner() const { return identity_ != kMain; }

  std::shared_ptr<const graph::Graph> source_;
  Module& module_;
  Digest identity_;
  StringTable strings_;
  std::shared_ptr<VariantCounter> variant_counter_;

  ForkResetLock compiling_;
  int compiled_ = 0;
  mutable Mutex variants_mutex_;
  std::vector<VariantPtr> variants_;
  mutable int64_t clock_ = 0;
};

}  // namespace frit::jit
