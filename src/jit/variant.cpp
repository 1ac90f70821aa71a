#include "jit/variant.h"

#include "base/fail.h"
#include "base/ranges.h"

namespace frit::jit {

namespace {

std::vector<Variant::Kind> input_kinds(const exec::ExecutionPlan& plan) {
  return map_to_vector(plan.inputs, [&](int id) {
    return Variant::Kind{plan.arrays[id].dtype, plan.arrays[id].shape.size()};
  });
}

}  // namespace

Variant::Variant(VariantRequest made_for, History place, CompiledGraph planned,
                 std::vector<runtime::CalleePtr> functions, runtime::Target& target,
                 runtime::Resources& resources, Cancellation& cancellation)
    : request(std::move(made_for)),
      history(std::move(place)),
      kinds(input_kinds(planned.fused.plan)),
      contract(std::move(planned.contract)),
      formulas(std::move(planned.formulas)),
      refusals(std::move(planned.fused.refusals)),
      roles(map_to_vector(planned.fused.subgraphs, [](const auto& callee) { return callee.role; })),
      threads(resources.threads),
      program(std::move(planned.fused.plan), std::move(functions), target, resources,
              cancellation) {}

std::optional<int> Variant::first_misfit(std::span<const View> inputs) const {
  for (int i = 0; i < count_of(inputs); ++i) {
    if (Kind{inputs[i].dtype, inputs[i].shape.size()} != kinds[i]) return i;
  }
  return std::nullopt;
}

const sym::Check* Variant::check(const runtime::CallArguments& arguments,
                                 GuardState& guards) const {
  const auto read = [&](const sym::Source& source) -> int64_t {
    switch (source.kind) {
      case sym::Source::Kind::kInputAxis:
        return arguments.inputs[source.position].shape[source.axis];
      case sym::Source::Kind::kArgument: return arguments.sizes[source.position];
      case sym::Source::Kind::kThreadCount: return threads;
      case sym::Source::Kind::kFormula:
        return formulas[source.position]
            .evaluate(arguments.inputs, guards.sizes, guards.scratch)
            .integer();
      case sym::Source::Kind::kAbbreviation: break;
    }
    bug("a contract works out its own abbreviations");
  };
  return contract.bind(std::cref(read), guards.sizes);
}

}  // namespace frit::jit
