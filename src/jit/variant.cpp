#include "jit/variant.h"

#include "base/fail.h"
#include "base/ranges.h"

namespace frit::jit {

namespace {

std::vector<Variant::InputType> input_types_of(const exec::ExecutionPlan& plan) {
  return map_to_vector(plan.inputs, [&](int id) {
    return Variant::InputType{plan.arrays[id].dtype, plan.arrays[id].shape.size()};
  });
}

}  // namespace

Variant::Variant(VariantRequest made_for, History place, CompiledGraph graph,
                 runtime::LoadedKernels kernels, std::vector<runtime::CalleePtr> callees,
                 runtime::Resources& resources)
    : request(std::move(made_for)),
      history(std::move(place)),
      compiled(std::move(graph)),
      input_types(input_types_of(compiled.plan)),
      program(compiled.plan, std::move(kernels), std::move(callees), resources) {}

std::optional<int> Variant::first_misfit(std::span<const View> inputs) const {
  for (int i = 0; i < count_of(inputs); ++i) {
    if (InputType{inputs[i].dtype, inputs[i].shape.size()} != input_types[i]) return i;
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
      case sym::Source::Kind::kThreadCount: return program.threads();
      case sym::Source::Kind::kFormula:
        return compiled.formulas[source.position]
            .evaluate(arguments.inputs, guards.sizes, guards.scratch)
            .integer();
      case sym::Source::Kind::kAbbreviation: break;
    }
    bug("a contract works out its own abbreviations");
  };
  return compiled.contract.bind(std::cref(read), guards.sizes);
}

}  // namespace frit::jit
