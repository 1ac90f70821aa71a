// Parses the command line, and turns failures into messages and exit statuses.
#include <CLI/CLI.hpp>
#include <cmath>
#include <cstdio>
#include <limits>
#include <new>

#include "commands.h"
#include "frit/operators.h"

namespace frit::cli {
namespace {

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

CLI::Validator positive() { return CLI::Range(1, std::numeric_limits<int>::max()).description(""); }

// Adds an option that takes one value each time, so that it cannot swallow the model's path.
void add_repeatable(CLI::App& command, const char* name, const char* form,
                    std::vector<std::string>& values, const char* help) {
  command.add_option(name, values, help)->type_name(form)->allow_extra_args(false);
}

void add_tolerance(CLI::App& command, const char* name, std::optional<double>& tolerance,
                   const char* help) {
  const auto set = [name, &tolerance](double value) {
    if (!std::isfinite(value) || value < 0) {
      throw CLI::ValidationError(name, "must be finite, and 0 or more");
    }
    tolerance = value;
  };
  command.add_option_function<double>(name, set, help);
}

Device device_named(const std::string& name) {
  try {
    return {name};
  } catch (const InputError& unknown) {
    throw UsageError(unknown.what());
  }
}

using Body = void (*)(const Arguments&);

CLI::App& add_command(CLI::App& app, const char* name, const char* help, Body body,
                      Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.callback([body, &arguments] {
    for (const std::string& path : arguments.plugins) load_plugin(path);
    body(arguments);
  });
  command.add_flag("--json", arguments.json, "Print JSON instead of text");
  add_repeatable(command, "--plugin", "PATH", arguments.plugins,
                 "A shared library of operators, to load first");
  return command;
}

CLI::App& add_model_command(CLI::App& app, const char* name, const char* help, Body body,
                            Arguments& arguments) {
  CLI::App& command = add_command(app, name, help, body, arguments);
  command.add_option("MODEL", arguments.model, "An ONNX file")->type_name("FILE")->required();
  add_repeatable(command, "-i,--input", "NAME=FILE", arguments.inputs,
                 "An input, as .npy or ONNX .pb, or a .npz of inputs without NAME=; the others get "
                 "seeded data");
  add_repeatable(command, "--dim", "NAME=SIZE", arguments.dimensions,
                 "A size of the seeded inputs; bench also takes a range, such as seq=1..512");
  add_repeatable(command, "--shape", "NAME=SIZES", arguments.shapes,
                 "The whole shape of a seeded input, such as x=1,3,48,192");
  command
      .add_option_function<std::vector<std::string>>(
          "--only",
          [&arguments](const std::vector<std::string>& names) { arguments.outputs = names; },
          "An output to compute, leaving out those that are not named (default: all)")
      ->type_name("NAME")
      ->allow_extra_args(false);

  Options& options = arguments.options;
  command
      .add_option_function<std::string>(
          "--device", [&options](const std::string& text) { options.device = device_named(text); },
          "Where the model runs: cpu, cuda or cuda:N (default: cpu)")
      ->type_name("NAME");
  command.add_option("--threads", options.threads, "The most threads to use (default: all)")
      ->check(CLI::Range(0, std::numeric_limits<int>::max()).description(""));
  command.add_option("--max-variants", options.max_variants, "How many compiled variants to keep")
      ->check(positive())
      ->capture_default_str();
  command.add_flag_callback(
      "--no-optimize", [&options] { options.optimize = false; }, "No optional pass, and no fusion");
  add_repeatable(command, "--disable-pass", "NAME", options.disable_passes,
                 "Leave out an optional pass");
  command.add_flag("--skip-padding", options.skip_padding,
                   "Give zeros for the padded rows of outputs, and do not compute those rows");
  command.add_flag("--flush-subnormals", options.flush_subnormals,
                   "Take subnormal numbers for zeros, which many CPUs do much faster");
  command.add_option("--seed", options.seed, "Where the model's random operators start")
      ->check(CLI::Validator(CLI::NonNegativeNumber).description(""));
  command
      .add_option("--memory-limit", options.memory_limit,
                  "The most memory for one call, such as 2GiB (default: all)")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("BYTES");
  command
      .add_option_function<std::string>(
          "--cache-dir", [&options](const std::string& folder) { options.cache_dir = folder; },
          "The folder of compiled code, or '' for none (default: the user's cache)")
      ->type_name("DIR");
  return command;
}

int dispatch(int count, char** words) {
  CLI::App app("Compiles an ONNX model once, and runs it at any size.", "frit");
  app.set_version_flag("--version", "frit " + std::string(version()));
  app.require_subcommand(0, 1);

  Arguments arguments;
  add_model_command(app, "run", "Run a model once", run, arguments)
      .add_option("-o,--output", arguments.output_directory, "Write the outputs there, as .npy")
      ->type_name("DIR");
  add_model_command(app, "bench", "Measure load time, latency and peak memory", bench, arguments)
      .add_option("--runs", arguments.runs, "How many calls to time (default: two seconds' worth)")
      ->check(positive());
  CLI::App& explaining = add_model_command(
      app, "explain", "Show the kernels, guards and fusion decisions", explain, arguments);
  explaining
      .add_option("--dump", arguments.stage,
                  "Print an IR instead: imported, a pass's name, kernels, llvm or asm")
      ->type_name("STAGE");
  explaining.add_option("--cpu", arguments.options.cpu, "Another CPU, such as x86-64-v3")
      ->type_name("NAME");
  explaining.add_option("--html", arguments.page, "Draw them instead, on one web page")
      ->type_name("FILE")
      ->excludes("--dump");
  CLI::App& profiling = add_model_command(
      app, "profile", "Time each kernel, against what the machine could do", profile, arguments);
  profiling
      .add_option("--runs", arguments.runs,
                  "How many calls to take the median of (default: a second's worth)")
      ->check(positive());
  profiling
      .add_option("--trace", arguments.trace, "Write the median call's timeline, for Perfetto")
      ->type_name("FILE");
  CLI::App& verifying = add_model_command(
      app, "verify", "Compare optimised with unoptimised, and name the first pass that differs",
      verify, arguments);
  add_tolerance(verifying, "--rtol", arguments.relative_tolerance,
                "The error allowed, as a part of each element (default: by dtype)");
  add_tolerance(verifying, "--atol", arguments.absolute_tolerance,
                "The error allowed on top of that (default: 4 rtol times the median element)");
  CLI::App& compiling =
      add_model_command(app, "compile", "Compile ahead of time, into a folder that loads at once",
                        compile, arguments);
  compiling.get_option("--cache-dir")->required()->description("The folder to compile into");
  compiling.add_option("--cpu", arguments.options.cpu, "Another CPU, such as x86-64-v3")
      ->type_name("NAME");
  add_command(app, "ops", "List the operators, or describe one", ops, arguments)
      .add_option("NAME", arguments.op, "An operator, such as Conv2D");

  try {
    app.parse(count, words);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return kWrongUsage;
  }
  if (std::fflush(stdout) != 0) throw std::runtime_error("cannot write to standard output");
  return 0;
}

int report(const char* message, int status) {
  std::fprintf(stderr, "frit: error: %s\n", message);
  return status;
}

}  // namespace
}  // namespace frit::cli

int main(int count, char** words) {
  using namespace frit::cli;
  try {
    return dispatch(count, words);
  } catch (const UsageError& error) {
    return report(error.what(), kWrongUsage);
  } catch (const std::bad_alloc&) {
    return report("out of memory", kFailure);
  } catch (const std::exception& error) {
    return report(error.what(), kFailure);
  }
}
