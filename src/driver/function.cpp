#include "driver/function.h"

#include <algorithm>

#include "base/errors.h"
#include "base/ranges.h"

namespace frit::driver {
namespace {

sym::Bindings read_sizes(const sym::Contract& contract, std::span<const Tensor> inputs,
                         int threads) {
  sym::Bindings sizes;
  for (int id = count_of(contract.sources) - 1; id >= 0; --id) {
    const sym::Source& source = contract.sources[id];
    const bool is_axis = source.kind == sym::Source::Kind::kInputAxis;
    sizes.set({sym::Symbol::Kind::kSize, id},
              is_axis ? inputs[source.input].shape()[source.axis] : threads);
  }
  return sizes;
}

}  // namespace

Variant::Variant(passes::CallShapes shapes, Planned planned, runtime::Target& target,
                 runtime::Resources& resources)
    : example(std::move(shapes)),
      contract(std::move(planned.contract)),
      ranks(std::move(planned.ranks)),
      refusals(std::move(planned.fused.refusals)),
      program(std::move(planned.fused.plan), target, resources) {}

Function::Function(graph::Graph source, Options options, std::unique_ptr<runtime::Target> target)
    : source_(std::move(source)),
      options_(std::move(options)),
      target_(std::move(target)),
      resources_{.threads = options_.threads} {
  const auto has_rank = [](const graph::Port& input) { return input.declared.shape.has_value(); };
  if (!std::ranges::all_of(source_.inputs, has_rank)) return;
  try {
    compile(std::nullopt);
  } catch (const InputError&) {
    return;  // guessing was not enough, so the first call will have to say
  }
}

runtime::Program::Result Function::run(std::span<const Tensor> inputs) {
  const Match match = select(inputs);
  return match.variant->program.run(inputs, match.sizes);
}

std::vector<VariantPtr> Function::variants() const {
  const std::scoped_lock lock(variants_mutex_);
  return variants_;
}

void Function::replay(const Variant& variant, const Observer& observer) {
  plan_variant(source_, variant.example, options_, *target_, observer);
}

Function::Match Function::select(std::span<const Tensor> inputs) {
  if (std::optional<Match> match = find(inputs)) return std::move(*match);
  const std::scoped_lock lock(compile_mutex_);
  // Another thread may have compiled it while this one waited.
  if (std::optional<Match> match = find(inputs)) return std::move(*match);
  compile(map_to_vector(inputs, [](const Tensor& input) { return input.shape(); }));
  if (std::optional<Match> match = find(inputs)) return std::move(*match);
  bug("a variant's guards fail for the call that it was compiled for");
}

std::optional<Function::Match> Function::find(std::span<const Tensor> inputs) const {
  const auto rank_of = [](const Tensor& input) { return count_of(input.shape()); };
  const std::scoped_lock lock(variants_mutex_);
  for (const VariantPtr& variant : variants_) {
    if (!std::ranges::equal(variant->ranks, inputs, {}, {}, rank_of)) continue;
    sym::Bindings sizes = read_sizes(variant->contract, inputs, options_.threads);
    const sym::Check* failure = variant->contract.first_failure(sizes);
    if (failure == nullptr) {
      variant->last_use = ++clock_;
      return Match{variant, std::move(sizes)};
    }
    // All the guards before it hold, so compiling for this call would only fail at the same place.
    if (failure->kind == sym::Check::Kind::kRequirement) {
      throw InputError(variant->contract.describe_failure(*failure, sizes));
    }
  }
  return std::nullopt;
}

void Function::compile(const passes::CallShapes& call) {
  auto variant = std::make_shared<const Variant>(
      call, plan_variant(source_, call, options_, *target_), *target_, resources_);
  ++compilations_;
  const std::scoped_lock lock(variants_mutex_);
  if (count_of(variants_) == options_.max_variants) {
    variants_.erase(std::ranges::min_element(
        variants_, {}, [](const VariantPtr& each) { return each->last_use.load(); }));
  }
  variants_.push_back(std::move(variant));
}

}  // namespace frit::driver
