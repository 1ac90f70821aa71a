// frit explain: what the compiler made of a model.
#include <fmt/core.h>

#include <algorithm>

#include "commands.h"
#include "input_source.h"
#include "json.h"

namespace frit::cli {
namespace {

std::string dump(const Model& model, std::string_view stage) {
  try {
    return model.dump(stage);
  } catch (const InputError& unknown_stage) {
    throw UsageError(unknown_stage.what());
  }
}

// As a model does that branches on an input. No data can be made up for an unknown rank.
bool waits_for_seeded_call(const Model& model) {
  const auto has_rank = [](const TensorInfo& input) { return input.shape.has_value(); };
  return model.stats().compilations == 0 && std::ranges::all_of(model.inputs(), has_rank);
}

}  // namespace

void explain(const Arguments& arguments) {
  const Model model = load_model(arguments);
  if (!arguments.inputs.empty() || !arguments.dimensions.empty() || waits_for_seeded_call(model)) {
    model.prepare(single_call_inputs(model, arguments));
  }
  const std::string text = arguments.stage.empty() ? model.explain() : dump(model, arguments.stage);
  if (arguments.json) {
    print_json({{"compilations", model.stats().compilations}, {"text", text}});
  } else {
    fmt::print("{}{}", text, text.ends_with('\n') ? "" : "\n");
  }
}

}  // namespace frit::cli
