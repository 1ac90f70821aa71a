#include "progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>

#include "frit/progress.h"
#include "stopwatch.h"

namespace frit::cli {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kPatience{500};
constexpr milliseconds kInterval{100};

// Returns whether the time passed without a stop.
bool wait(const std::stop_token& stop, milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

void overwrite_line(const std::string& text) { std::fprintf(stderr, "\r%s\x1b[K", text.c_str()); }

void show(const std::stop_token& stop, const std::string& activity, Progress before) {
  const Stopwatch stopwatch;
  if (!wait(stop, kPatience)) return;
  while (!stop.stop_requested()) {
    const Progress now = progress();
    const int64_t wanted = now.kernels_wanted - before.kernels_wanted;
    const std::string kernels = fmt::format(", {} of {} kernels compiled",
                                            now.kernels_compiled - before.kernels_compiled, wanted);
    overwrite_line(fmt::format("frit: {} for {:.1f} s{}", activity, stopwatch.milliseconds() / 1e3,
                               wanted > 0 ? kernels : ""));
    wait(stop, kInterval);
  }
  overwrite_line("");
}

}  // namespace

ProgressLine::ProgressLine(std::string activity) {
  if (isatty(STDERR_FILENO) != 0) thread_ = std::jthread(show, std::move(activity), progress());
}

}  // namespace frit::cli
