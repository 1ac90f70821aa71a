#include "runtime/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <optional>
#include <thread>

namespace frit::runtime {
namespace {

int affinity_count() {
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) return CPU_COUNT(&mask);
  return static_cast<int>(std::thread::hardware_concurrency());
}

// The quota of the control group that a container sees as its root. Version 2 writes "max" for no
// quota, and version 1 writes -1.
std::optional<int> quota_count() {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>((quota + period - 1) / period);
}

}  // namespace

int usable_cpu_count() {
  const int cpus = affinity_count();
  return std::max(std::min(cpus, quota_count().value_or(cpus)), 1);
}

}  // namespace frit::runtime
