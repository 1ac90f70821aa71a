// frit run: one call, and a summary of its outputs.
#include <fmt/format.h>

#include "commands.h"
#include "files.h"
#include "input_source.h"
#include "json.h"
#include "preview.h"
#include "stopwatch.h"

namespace frit::cli {
namespace {

struct Outcome {
  std::vector<Output> outputs;
  /// A file for each output, if the outputs were written.
  std::vector<std::filesystem::path> files;
  double load_ms = 0;
  double run_ms = 0;
  Stats stats;
};

void print_as_text(const Outcome& outcome) {
  for (size_t i = 0; i < outcome.outputs.size(); ++i) {
    const auto& [name, tensor] = outcome.outputs[i];
    fmt::print("{}: {} [{}]", printable(name), dtype_name(tensor.dtype()),
               fmt::join(tensor.shape(), ", "));
    if (!outcome.files.empty()) fmt::print(" -> {}", outcome.files[i].string());

    std::vector<std::string> words;
    for (const Element& element : preview(tensor)) words.push_back(element_text(element));
    if (std::ssize(words) < tensor.size()) words.emplace_back("...");
    fmt::print("\n  [{}]\n", fmt::join(words, ", "));
  }
  fmt::print(stderr, "frit: loaded in {:.1f} ms, ran in {:.3f} ms, launches: {}\n", outcome.load_ms,
             outcome.run_ms, outcome.stats.launches);
}

void print_as_json(const Outcome& outcome) {
  Json outputs = Json::array();
  for (size_t i = 0; i < outcome.outputs.size(); ++i) {
    const auto& [name, tensor] = outcome.outputs[i];
    Json values = Json::array();
    for (const Element& element : preview(tensor)) {
      std::visit([&](const auto& value) { values.push_back(value); }, element);
    }
    outputs.push_back({{"name", name},
                       {"dtype", dtype_name(tensor.dtype())},
                       {"shape", tensor.shape()},
                       {"first_values", values}});
    if (!outcome.files.empty()) outputs.back()["file"] = outcome.files[i].string();
  }
  print_json({{"outputs", outputs},
              {"load_ms", outcome.load_ms},
              {"run_ms", outcome.run_ms},
              {"compilations", outcome.stats.compilations},
              {"launches", outcome.stats.launches}});
}

}  // namespace

void run(const Arguments& arguments) {
  Outcome outcome;
  const Stopwatch loading;
  const Model model = load_model(arguments);
  outcome.load_ms = loading.milliseconds();

  with_single_call(model, arguments, [&](const Inputs& inputs) {
    const Stopwatch running;
    outcome.outputs = first_call(model, inputs, asked_outputs(model, arguments));
    outcome.run_ms = running.milliseconds();
  });
  outcome.stats = model.stats();

  if (!arguments.output_directory.empty()) {
    outcome.files = write_outputs(arguments.output_directory, outcome.outputs);
  }
  arguments.json ? print_as_json(outcome) : print_as_text(outcome);
}

}  // namespace frit::cli
