// The steps that several commands share.
#include "commands.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "input_source.h"

namespace frit::cli {
namespace {

void expect_outputs(const Model& model, const std::vector<std::string>& names) {
  std::vector<std::string> known;
  for (const TensorInfo& output : model.outputs()) known.push_back(output.name);
  for (const std::string& name : names) {
    if (std::ranges::find(known, name) != known.end()) continue;
    throw UsageError(fmt::format("the model has no output '{}'; its outputs are '{}'", name,
                                 fmt::join(known, "', '")));
  }
}

}  // namespace

Model load_model(const Arguments& arguments) {
  const ProgressLine line("loading");
  try {
    const Model model = load(arguments.model, arguments.options);
    if (arguments.outputs) expect_outputs(model, *arguments.outputs);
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
  const bool can_seed = std::ranges::all_of(model.inputs(), has_rank);
  if (!is_asked && !(can_seed && (is_needed || seeding == Seeding::kIfPossible))) return;

  with_single_call(model, arguments, [&](const Inputs& inputs) {
    const ProgressLine line("preparing");
    try {
      model.prepare(inputs, arguments.outputs);
    } catch (const InputError& error) {
      if (is_asked || is_needed) throw;
      std::fprintf(stderr, "frit: the seeded call fails, so it adds no variant: %s\n",
                   error.what());
    }
  });
}

}  // namespace frit::cli
