// The steps that several commands share.
#include "commands.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "input_source.h"

namespace frit::cli {

OutputNames asked_outputs(const Model& model, const Arguments& arguments) {
  if (!arguments.outputs) return std::nullopt;
  std::vector<std::string> known;
  for (const TensorInfo& output : model.outputs()) known.push_back(output.name);
  for (const ContainerInfo& each : model.output_containers()) {
    if (each.parts[0] != each.element.name) known.push_back(each.element.name);
  }
  std::vector<std::string> asked;
  for (const std::string& name : *arguments.outputs) {
    const auto container =
        std::ranges::find(model.output_containers(), name,
                          [](const ContainerInfo& each) { return each.element.name; });
    if (container != model.output_containers().end()) {
      asked.insert(asked.end(), container->parts.begin(), container->parts.end());
    } else if (std::ranges::find(known, name) != known.end()) {
      asked.push_back(name);
    } else {
      throw UsageError(fmt::format("the model has no output '{}'; its outputs are '{}'", name,
                                   fmt::join(known, "', '")));
    }
  }
  return asked;
}

Model load_model(const Arguments& arguments) {
  const ProgressLine line("loading");
  try {
    const Model model = load(arguments.model, arguments.options);
    asked_outputs(model, arguments);  // refuses a wrong name before any other work
    return model;
  } catch (const InputError& bad_option) {
    throw UsageError(bad_option.what());
  }
}

std::vector<Output> first_call(const Model& model, const Inputs& inputs,
                               const OutputNames& outputs) {
  const ProgressLine line("running");
  return model.run(inputs, {.outputs = outputs});
}

void prepare_for_arguments(const Model& model, const Arguments& arguments, Seeding seeding) {
  const bool is_asked =
      !arguments.inputs.empty() || !arguments.dimensions.empty() || !arguments.shapes.empty();
  // Loading compiles nothing for some models, such as a model that branches on an input.
  const bool is_needed = model.stats().compilations == 0;
  const auto has_rank = [](const TensorInfo& input) { return input.shape.has_value(); };
  const bool can_seed = std::ranges::all_of(ContainerInputs(model, {}).inputs(), has_rank);
  if (!is_asked && !(can_seed && (is_needed || seeding == Seeding::kIfPossible))) return;

  with_single_call(model, arguments, [&](const Inputs& inputs) {
    const ProgressLine line("preparing");
    try {
      model.prepare(inputs, asked_outputs(model, arguments));
    } catch (const InputError& error) {
      if (is_asked || is_needed) throw;
      std::fprintf(stderr, "frit: the seeded call fails, so it adds no variant: %s\n",
                   error.what());
    }
  });
}

}  // namespace frit::cli
