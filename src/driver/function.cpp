#include "driver/function.h"

#include <algorithm>

#include "base/errors.h"
#include "base/ranges.h"
#include "driver/activation.h"
#include "driver/module.h"

namespace frit::driver {

namespace {

// The least recently used, but first among the special variants that share their ranks with
// another. Otherwise a few ranks could drive each other out for ever, while variants of one more
// hold all the other places.
int choose_victim(const std::vector<VariantPtr>& variants) {
  const auto worth = [&](const VariantPtr& variant) {
    const auto is_alike = [&](const VariantPtr& other) { return other->kinds == variant->kinds; };
    const bool is_spare =
        !variant->occasion.is_general && std::ranges::count_if(variants, is_alike) > 1;
    return std::pair(!is_spare, variant->last_use);
  };
  return static_cast<int>(std::ranges::min_element(variants, {}, worth) - variants.begin());
}

}  // namespace

std::unique_ptr<runtime::Activation> Function::activate(runtime::Run& run) {
  return std::make_unique<Activation>(*this, run);
}

void Function::compile_ahead() {
  // A single call, whose inputs come typed, is about to say what it needs.
  if (!knows_ranks() || std::ranges::any_of(source_->inputs, &graph::Port::is_typed)) return;
  try {
    compile(nullptr, "");
  } catch (const InputError&) {
    return;  // guessing was not enough, so the first call will have to say
  }
}

VariantPtr Function::select(const runtime::Arguments& arguments, Reading& reading) {
  if (VariantPtr variant = find(arguments, reading)) return variant;
  const std::scoped_lock lock(compile_mutex_);
  // Another thread may have compiled it while this one waited.
  if (VariantPtr variant = find(arguments, reading)) return variant;
  try {
    compile(std::make_shared<passes::Example>(arguments.inputs, arguments.sizes),
            why_missed(arguments));
  } catch (const ModelError& error) {
    if (knows_ranks()) throw;
    throw InputError(error.what());  // at other ranks, the graph may well be valid
  }
  if (VariantPtr variant = find(arguments, reading)) return variant;
  bug("a variant's guards fail for the call that it was compiled for");
}

std::vector<VariantPtr> Function::variants() const {
  const std::scoped_lock lock(variants_mutex_);
  return variants_;
}

void Function::replay(const Variant& variant, const Observer& observer) const {
  plan_variant(*source_, variant.occasion, module_.options(), module_.target(), observer);
}

VariantPtr Function::find(const runtime::Arguments& arguments, Reading& reading) const {
  const std::scoped_lock lock(variants_mutex_);
  for (const VariantPtr& variant : variants_) {
    if (variant->first_misfit(arguments.inputs)) continue;
    const sym::Check* failure = variant->check(arguments, reading);
    if (failure == nullptr) {
      variant->last_use = ++clock_;
      return variant;
    }
    // All the guards before it hold, so compiling for this call would only fail at the same place.
    if (failure->kind == sym::Check::Kind::kRequirement) {
      throw InputError(variant->contract.describe_failure(*failure, reading.sizes));
    }
  }
  return nullptr;
}

// Blames the newest variant that has the call's ranks.
std::string Function::why_missed(const runtime::Arguments& arguments) const {
  std::string cause;
  Reading reading;
  for (const VariantPtr& variant : variants()) {
    if (const std::optional<int> misfit = variant->first_misfit(arguments.inputs)) {
      if (!cause.empty()) continue;
      const View& input = arguments.inputs[*misfit];
      cause = fmt::format("'{}' came as {} of rank {}", source_->inputs[*misfit].declared.name,
                          dtype_name(input.dtype), input.shape.size());
    } else if (const sym::Check* failure = variant->check(arguments, reading)) {
      cause =
          fmt::format("the guard \"{}\" of variant {} failed, for {}: {}",
                      variant->contract.describe(*failure), variant->history.number, failure->asker,
                      variant->contract.describe_sizes(failure->condition, reading.sizes));
    }
  }
  return cause;
}

// The last variant allowed is general, and so is each that comes after it. So once there is one for
// each pattern of ranks, nothing compiles any more.
void Function::compile(std::shared_ptr<const passes::Example> call, std::string cause) {
  const int limit = module_.options().max_variants;
  const Occasion occasion{.call = std::move(call),
                          .is_inner = is_inner_,
                          .is_general = source_->is_general || compiled_ >= limit - 1};
  Planned planned = plan_variant(*source_, occasion, module_.options(), module_.target());
  auto callees = map_to_vector(planned.fused.callees, [&](const fusion::Callee& callee) {
    return runtime::CalleePtr(module_.function_for(callee.graph));
  });
  auto variant = std::make_shared<const Variant>(
      occasion, Variant::History{compiled_, std::move(cause)}, std::move(planned),
      std::move(callees), module_.target(), module_.resources());
  ++compiled_;
  module_.count_compilation();

  VariantPtr evicted;  // it is freed after the lock
  const std::scoped_lock lock(variants_mutex_);
  if (count_of(variants_) == limit) {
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

}  // namespace frit::driver
