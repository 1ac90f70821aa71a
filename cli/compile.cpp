// frit compile: does ahead of time what loading and the first call would do.
#include <fmt/core.h>

#include "commands.h"
#include "json.h"

namespace frit::cli {

void compile(const Arguments& arguments) {
  if (arguments.options.cache_dir->empty()) throw UsageError("--cache-dir needs a folder");
  Arguments settled = arguments;
  // An empty `cpu` would mean whichever CPU the folder already holds the model for.
  const Device device = settled.options.device;
  if (device.is_host() && settled.options.cpu.empty()) settled.options.cpu = "native";
  settled.options.require_device = false;
  const Model model = load_model(settled);
  prepare_for_arguments(model, arguments, Seeding::kIfPossible);
  {
    const ProgressLine line("storing");
    model.store();
  }
  const int64_t variants = model.stats().compilations;
  const std::string folder = arguments.options.cache_dir->string();
  if (arguments.json) {
    print_json({{"cache_dir", folder},
                {"device", device.target()},
                {"cpu", settled.options.cpu},
                {"variants", variants}});
  } else {
    fmt::print("{} has {} variant{} for {}\n", printable(folder), variants,
               variants == 1 ? "" : "s", device.is_host() ? settled.options.cpu : device.target());
  }
}

}  // namespace frit::cli
