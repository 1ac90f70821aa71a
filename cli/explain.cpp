// frit explain: what the compiler made of a model.
#include <fmt/core.h>

#include "commands.h"
#include "files.h"
#include "input_source.h"
#include "json.h"

namespace frit::cli {
namespace {

std::string dump(const Model& model, const Arguments& arguments) {
  try {
    return model.dump(arguments.stage, asked_outputs(model, arguments));
  } catch (const InputError& unknown_stage) {
    throw UsageError(unknown_stage.what());
  }
}

void draw(const Model& model, const Arguments& arguments) {
  with_single_call(model, arguments, [&](const Inputs& inputs) {
    const ProgressLine line("timing");
    write_text(arguments.page, model.explain_as_html(inputs, asked_outputs(model, arguments)));
  });
}

}  // namespace

void explain(const Arguments& arguments) {
  Arguments settled = arguments;
  settled.options.require_device = false;
  const Model model = load_model(settled);
  if (!arguments.page.empty()) {
    draw(model, arguments);
    if (arguments.json) print_json({{"html", arguments.page}});
    return;
  }
  prepare_for_arguments(model, arguments, Seeding::kIfNothingIsCompiled);
  const std::string text = arguments.stage.empty() ? model.explain(asked_outputs(model, arguments))
                                                   : dump(model, arguments);
  if (arguments.json) {
    print_json({{"compilations", model.stats().compilations}, {"text", text}});
  } else {
    fmt::print("{}{}", text, text.ends_with('\n') ? "" : "\n");
  }
}

}  // namespace frit::cli
