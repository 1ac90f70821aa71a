#include "jit/function.h"

#include <algorithm>
#include <chrono>
#include <thread>

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "graph/formulas.h"
#include "jit/load_kernels.h"
#include "jit/module.h"
#include "jit/variant_dispatcher.h"

namespace frit::jit {

namespace {

// Each cut deepens the call by some 400 bytes of stack, and holds a copy of the nodes after the
// cut. Detection models have a few dozen cuts.
constexpr int kMaxCuts = 512;

// General variants that differ in the axes or ranks inside the model stay, up to this many. Such
// variants are finite in number, so keeping them ends the compiling.
constexpr int kMaxKeptVariants = 256;

// A compile takes some tens of milliseconds at least, so a thread that waits for a compile loses
// little by sleeping this long.
constexpr std::chrono::milliseconds kWaitInterval{1};

// The variant to evict is the least recently used. Special variants that share their ranks with
// another variant go first. Otherwise a few ranks could drive each other out for ever, while the
// variants of one further rank hold all the other places.
int choose_victim(const std::vector<VariantPtr>& variants) {
  const auto worth = [&](const VariantPtr& variant) {
    const auto is_alike = [&](const VariantPtr& other) {
      return other->input_types == variant->input_types;
    };
    const bool is_spare =
        !variant->request.is_general && std::ranges::count_if(variants, is_alike) > 1;
    return std::pair(!is_spare, variant->last_use);
  };
  return static_cast<int>(std::ranges::min_element(variants, {}, worth) - variants.begin());
}

// Compiling may read any small input.
void fetch_small_inputs(std::span<const View> inputs, runtime::Readback& readback) {
  std::vector<int> positions;
  for (int i = 0; i < count_of(inputs); ++i) {
    if (inputs[i].size() <= graph::kMaxReadElements) positions.push_back(i);
  }
  readback.fetch(positions);
}

}  // namespace

std::shared_ptr<VariantCounter> VariantCounter::next() {
  if (cuts_ == kMaxCuts) {
    fail<ResourceError>("more than {} sizes that depend on data follow one from another", kMaxCuts);
  }
  const std::scoped_lock lock(mutex_);
  if (!next_) {
    next_ = std::make_shared<VariantCounter>();
    next_->cuts_ = cuts_ + 1;
  }
  return next_;
}

std::unique_ptr<runtime::Invocation> Function::invoke(runtime::Run& run) {
  return std::make_unique<VariantDispatcher>(*this, run);
}

Function::Function(std::shared_ptr<const graph::Graph> source, Module& module, Digest identity,
                   std::shared_ptr<VariantCounter> variant_counter)
    : source_(std::move(source)),
      module_(module),
      identity_(identity),
      variant_counter_(std::move(variant_counter)) {
  if (identity != kMain) return;
  for_each_constant(*source_, [&](const ConstantPtr& constant) {
    if (constant->strings() != nullptr) strings_.add_all(*constant->strings());
  });
}

void Function::restore(std::vector<RecalledVariant> recalled) {
  Cancellation cancellation;
  for (auto& [request, cause, compiled] : recalled) {
    try {
      if (!compiled) {
        compiled =
            compile_graph(*source_, request, module_.options(), module_.target(), cancellation);
      }
      add(request, std::move(cause), std::move(*compiled), cancellation);
    } catch (const Error&) {
      return;  // a user's operator has changed, so the calls will have to say what they need
    }
  }
}

void Function::compile_ahead() {
  // Typed inputs mean a single call, which is about to say which variant it needs.
  if (!knows_ranks() || std::ranges::any_of(source_->inputs, &graph::Port::is_typed)) return;
  Cancellation cancellation;
  const std::unique_lock lock = wait_to_compile(cancellation);
  if (!variants().empty()) return;
  try {
    compile(nullptr, cancellation);
  } catch (const InputError&) {
    return;  // guessing was not enough, so the first call will have to say
  }
}

VariantPtr Function::select(const runtime::CallArguments& arguments, GuardState& guards,
                            Cancellation& cancellation, runtime::Readback* readback) {
  if (VariantPtr variant = find(arguments, guards, readback)) return variant;
  if (readback != nullptr) fetch_small_inputs(arguments.inputs, *readback);
  const std::unique_lock lock = wait_to_compile(cancellation);
  // Another thread may have compiled the variant while this thread waited.
  if (VariantPtr variant = find(arguments, guards, readback)) return variant;
  try {
    compile(&arguments, cancellation);
  } catch (const ModelError& error) {
    if (knows_ranks()) throw;
    throw InputError(error.what());  // at other ranks, the graph may well be valid
  }
  if (VariantPtr variant = find(arguments, guards, readback)) return variant;
  bug("a variant's guards fail for the call that it was compiled for");
}

std::vector<VariantPtr> Function::variants() const {
  const std::scoped_lock lock(variants_mutex_);
  return variants_;
}

void Function::replay(const Variant& variant, const Observer& observer) const {
  Cancellation cancellation;
  compile_graph(*source_, variant.request, module_.options(), module_.target(), cancellation,
                observer);
}

VariantPtr Function::find(const runtime::CallArguments& arguments, GuardState& guards,
                          runtime::Readback* readback) const {
  std::unique_lock lock(variants_mutex_);
  for (const VariantPtr& variant : variants_) {
    if (variant->first_misfit(arguments.inputs)) continue;
    const std::vector<int> unread = variant->unread_inputs(arguments.inputs);
    if (!unread.empty() && readback != nullptr) {
      lock.unlock();  // fetching waits for the device
      readback->fetch(unread);
      return find(arguments, guards, readback);
    }
    const sym::Check* failure = variant->check(arguments, guards);
    if (failure == nullptr) {
      variant->last_use = ++clock_;
      return variant;
    }
    // All the guards before the requirement hold, so compiling for this call would only fail at the
    // same place.
    if (failure->kind == sym::Check::Kind::kRequirement) {
      throw InputError(variant->compiled.contract.describe_failure(*failure, guards.sizes));
    }
  }
  return nullptr;
}

std::unique_lock<ForkResetLock> Function::wait_to_compile(Cancellation& cancellation) {
  std::unique_lock lock(compiling_, std::defer_lock);
  for (cancellation.check(); !lock.try_lock(); cancellation.check())
    std::this_thread::sleep_for(kWaitInterval);
  return lock;
}

// Blames the newest variant that has the call's ranks.
std::string Function::why_missed(const runtime::CallArguments& arguments) const {
  std::string cause;
  GuardState guards;
  for (const VariantPtr& variant : variants()) {
    if (const std::optional<int> misfit = variant->first_misfit(arguments.inputs)) {
      if (!cause.empty()) continue;
      const View& input = arguments.inputs[*misfit];
      cause =
          fmt::format("{} came as {} of rank {}", in_quotes(source_->inputs[*misfit].declared.name),
                      dtype_name(input.dtype), input.shape.size());
    } else if (const sym::Check* failure = variant->check(arguments, guards)) {
      cause = fmt::format(
          "the guard \"{}\" of variant {} failed, for {}: {}",
          variant->compiled.contract.describe(*failure), variant->history.number, failure->asker,
          variant->compiled.contract.describe_sizes(failure->condition, guards.sizes));
    }
  }
  return cause;
}

// The last variant that the limit allows is general, and so is each later variant.
void Function::compile(const runtime::CallArguments* call, Cancellation& cancellation) {
  const Options& options = module_.options();
  const bool is_last = variant_counter_->variants >= options.max_variants - 1;
  VariantRequest request{.is_inner = is_inner(), .is_general = source_->is_general || is_last};
  if (call != nullptr) {
    request.call = std::make_shared<specialize::ExampleInputs>(
        specialize::ExampleInputs::of(call->inputs, call->sizes));
  }
  const auto serves_call = [&](const CompiledGraph& compiled) {
    return call == nullptr || passes_guards(compiled, *call, options);
  };
  add(request, call != nullptr ? why_missed(*call) : "",
      module_.plans().find_or_compile({*source_, request, compiled_, serves_call}, options,
                                      module_.target(), cancellation),
      cancellation);
}

void Function::add(const VariantRequest& request, std::string cause, CompiledGraph compiled,
                   Cancellation& cancellation) {
  std::vector<runtime::CalleePtr> callees = find_callees(compiled);
  runtime::LoadedKernels kernels =
      load_kernels(compiled.plan, module_.target(), module_.options().threads, cancellation);
  keep(std::make_shared<const Variant>(request, Variant::History{compiled_, std::move(cause)},
                                       std::move(compiled), std::move(kernels), std::move(callees),
                                       module_.resources()));
  ++compiled_;
  ++variant_counter_->variants;
  module_.count_compilation();
}

// Equal subgraphs share a function. Each subgraph is replaced by that function's one copy of the
// graph.
std::vector<runtime::CalleePtr> Function::find_callees(CompiledGraph& compiled) const {
  std::vector<runtime::CalleePtr> callees(compiled.subgraphs.size());
  for (const exec::HostStep& step : compiled.plan.host_steps) {
    const bool is_cut = std::holds_alternative<exec::Continue>(step.action);
    for (const exec::HostStep::Body& body : step.bodies) {
      std::shared_ptr<const graph::Graph>& graph = compiled.subgraphs[body.function].graph;
      const std::shared_ptr<Function> callee = module_.function_for(
          graph, is_cut ? variant_counter_->next() : std::make_shared<VariantCounter>());
      graph = callee->source_;
      callees[body.function] = callee;
    }
  }
  return callees;
}

// Only new ranks of the model's own inputs evict a variant at `max_variants`. Any other new variant
// evicts only once `kMaxKeptVariants` is reached too.
void Function::keep(VariantPtr variant) {
  VariantPtr evicted;  // destroyed after the lock is released
  const std::scoped_lock lock(variants_mutex_);
  const auto serves_same_ranks = [&](const VariantPtr& other) {
    return other->request.is_general && other->input_types == variant->input_types;
  };
  const int limit = module_.options().max_variants;
  const bool is_owed_place = is_inner() || std::ranges::any_of(variants_, serves_same_ranks);
  if (count_of(variants_) >= (is_owed_place ? std::max(limit, kMaxKeptVariants) : limit)) {
    const auto least = variants_.begin() + choose_victim(variants_);
    evicted = std::move(*least);
    variants_.erase(least);
  }
  variants_.push_back(std::move(variant));
}

bool Function::knows_ranks() const {
  return std::ranges::all_of(source_->inputs, [](const graph::Port& input) {
    return input.is_typed || input.declared.shape;
  });
}

}  // namespace frit::jit
