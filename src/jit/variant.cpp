#include "jit/variant.h"

#include "base/fail.h"
#include "base/ranges.h"
#include "graph/formulas.h"
#include "jit/options.h"

namespace frit::jit {

namespace {

std::vector<Variant::InputType> input_types_of(const exec::ExecutionPlan& plan) {
  return map_to_vector(plan.inputs, [&](int id) {
    return Variant::InputType{plan.arrays[id].dtype, plan.arrays[id].shape.size()};
  });
}

std::vector<int> inputs_read_by(std::span<const loop::Formula> formulas) {
  std::vector<int> positions;
  for (const loop::Formula& formula : formulas) {
    for (const loop::Instruction& instruction : formula.body) {
      if (instruction.op == loop::Op::kLoad) append_unique(positions, instruction.ref);
    }
  }
  return positions;
}

const sym::Check* first_failed_check(const CompiledGraph& compiled,
                                     const runtime::CallArguments& arguments, int threads,
                                     Subnormals subnormals, GuardState& guards) {
  std::optional<FloatMode> mode;
  if (subnormals != Subnormals::kKept) mode.emplace(subnormals);
  const auto read = [&](const sym::Source& source) -> int64_t {
    switch (source.kind) {
      case sym::Source::Kind::kInputAxis:
        return arguments.inputs[source.position].shape[source.axis];
      case sym::Source::Kind::kArgument: return arguments.sizes[source.position];
      case sym::Source::Kind::kThreadCount: return threads;
      case sym::Source::Kind::kCapacity: return 0;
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

}  // namespace

Variant::Variant(VariantRequest made_for, History place, CompiledGraph graph,
                 runtime::LoadedKernels kernels, std::vector<runtime::CalleePtr> callees,
                 runtime::Resources& resources)
    : request(std::move(made_for)),
      history(std::move(place)),
      compiled(std::move(graph)),
      input_types(input_types_of(compiled.plan)),
      read_inputs(inputs_read_by(compiled.formulas)),
      subnormals(resources.subnormals),
      program(compiled.plan, std::move(kernels), std::move(callees), resources) {}

std::optional<int> Variant::first_misfit(std::span<const View> inputs) const {
  for (int i = 0; i < count_of(inputs); ++i) {
    if (InputType{inputs[i].dtype, inputs[i].shape.size()} != input_types[i]) return i;
  }
  return std::nullopt;
}

// A larger input fails a guard on its size before any formula reads it.
std::vector<int> Variant::unread_inputs(std::span<const View> inputs) const {
  std::vector<int> positions;
  for (const int i : read_inputs) {
    if (inputs[i].data == nullptr && inputs[i].size() <= graph::kMaxReadElements) {
      positions.push_back(i);
    }
  }
  return positions;
}

const sym::Check* Variant::check(const runtime::CallArguments& arguments,
                                 GuardState& guards) const {
  return first_failed_check(compiled, arguments, program.threads(), subnormals, guards);
}

bool passes_guards(const CompiledGraph& compiled, const runtime::CallArguments& arguments,
                   const Options& options) {
  const auto type_of = [](const View& input) {
    return Variant::InputType{input.dtype, input.shape.size()};
  };
  GuardState guards;
  return map_to_vector(arguments.inputs, type_of) == input_types_of(compiled.plan) &&
         first_failed_check(compiled, arguments, options.threads, subnormals_of(options), guards) ==
             nullptr;
}

}  // namespace frit::jit
