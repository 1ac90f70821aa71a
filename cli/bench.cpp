// frit bench: load time, latency and peak memory.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "commands.h"
#include "input_source.h"
#include "json.h"
#include "stopwatch.h"

namespace frit::cli {
namespace {

// Without --runs, a benchmark lasts long enough to outlast a hiccup, and makes enough calls for a
// median of a slow model.
constexpr double kBenchMilliseconds = 2000;
constexpr int kFewestBenchRuns = 10;

struct Measurements {
  double load_ms = 0;
  /// The first call also pays for page faults and for starting threads, so it is kept apart.
  double first_run_ms = 0;
  /// The later calls, fastest first.
  std::vector<double> run_ms;
  int64_t peak_memory_bytes = 0;
  Stats stats;

  double percentile(double percent) const {
    const double rank = std::ceil(percent * static_cast<double>(run_ms.size()) / 100);
    return run_ms[static_cast<size_t>(rank) - 1];
  }
};

// Reads /proc and not getrusage, whose figure also covers the process that this process was forked
// from.
int64_t peak_memory_bytes() {
  std::ifstream status("/proc/self/status");
  int64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:") status >> kibibytes;
  }
  return kibibytes * 1024;
}

double time_call(const Model& model, const Inputs& inputs, const RunOptions& options) {
  const Stopwatch stopwatch;
  model.run(inputs, options);
  return stopwatch.milliseconds();
}

Measurements measure(const Arguments& arguments) {
  Measurements result;
  const Stopwatch loading;
  const Model model = load_model(arguments);
  result.load_ms = loading.milliseconds();

  const RunOptions options{.outputs = asked_outputs(model, arguments)};
  InputSource source(model, arguments);
  Inputs inputs = source.next();
  const auto timed = [&] { return time_call(model, inputs, options); };
  result.first_run_ms = source.advising(timed);

  const int runs = arguments.runs > 0 ? arguments.runs : kFewestBenchRuns;
  const double duration = arguments.runs > 0 ? 0 : kBenchMilliseconds;
  const Stopwatch elapsed;
  while (std::ssize(result.run_ms) < runs || elapsed.milliseconds() < duration) {
    if (source.varies()) inputs = source.next();
    result.run_ms.push_back(source.advising(timed));
  }
  std::ranges::sort(result.run_ms);
  result.peak_memory_bytes = peak_memory_bytes();
  result.stats = model.stats();
  return result;
}

void print_as_text(const Measurements& result) {
  fmt::print("load          {:10.3f} ms\n", result.load_ms);
  fmt::print("first run     {:10.3f} ms\n", result.first_run_ms);
  fmt::print("median        {:10.3f} ms\n", result.percentile(50));
  fmt::print("p99           {:10.3f} ms\n", result.percentile(99));
  fmt::print("peak memory   {:10.1f} MiB\n",
             static_cast<double>(result.peak_memory_bytes) / 0x1p20);
  fmt::print("runs          {:10}\n", result.run_ms.size());
  fmt::print("compilations  {:10}\n", result.stats.compilations);
  fmt::print("launches      {:10}\n", result.stats.launches);
}

void print_as_json(const Measurements& result) {
  print_json({{"load_ms", result.load_ms},
              {"first_run_ms", result.first_run_ms},
              {"median_ms", result.percentile(50)},
              {"p99_ms", result.percentile(99)},
              {"peak_memory_bytes", result.peak_memory_bytes},
              {"runs", result.run_ms.size()},
              {"compilations", result.stats.compilations},
              {"launches", result.stats.launches}});
}

}  // namespace

void bench(const Arguments& arguments) {
  const Measurements result = measure(arguments);
  arguments.json ? print_as_json(result) : print_as_text(result);
}

}  // namespace frit::cli
