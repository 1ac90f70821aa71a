#include "jit/options.h"

#include "base/fail.h"
#include "base/ranges.h"
#include "base/text.h"
#include "jit/pipeline.h"
#include "os/quotas.h"

namespace frit::jit {
namespace {

// Far more than any machine has cores, and few enough that the system can start them.
constexpr int kMaxThreads = 1024;

}  // namespace

Options checked_options(Options options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    fail<InputError>("threads is {}, but must be from 1 to {}, or 0 for all", options.threads,
                     kMaxThreads);
  }
  if (options.max_variants < 1) {
    fail<InputError>("max_variants is {}, but must be at least 1", options.max_variants);
  }
  if (options.memory_limit < 0) {
    fail<InputError>("memory_limit is {}, but must be a number of bytes, or 0 for all",
                     options.memory_limit);
  }
  const std::vector<std::string_view> passes = optional_pass_names();
  for (const std::string& name : options.disable_passes) {
    if (contains(passes, name)) continue;
    fail<InputError>("there is no optional pass '{}'; there are {}", name, join(passes, ", "));
  }
  if (options.threads == 0) options.threads = usable_cpu_count();
  if (options.memory_limit == 0) {
    // A GPU has no overcommit: an allocation beyond its memory fails.
    options.memory_limit = options.device.is_host() ? usable_memory_bytes() : INT64_MAX;
  }
  return options;
}

bool is_enabled(const Options& options, std::string_view pass) {
  return options.optimize && !contains(options.disable_passes, pass);
}

}  // namespace frit::jit
