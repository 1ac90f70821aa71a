#include "os/quotas.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

#include "os/locks.h"

namespace frit {
namespace {

namespace fs = std::filesystem;

int affinity_count() {
  std::array<cpu_set_t, 8> mask{};  // Linux numbers at most 8,192 CPUs
  if (sched_getaffinity(0, sizeof(mask), mask.data()) != 0) {
    return static_cast<int>(std::thread::hardware_concurrency());
  }
  return CPU_COUNT_S(sizeof(mask), mask.data());
}

bool lists(const std::string& items, const std::string& item) {
  return ("," + items + ",").find("," + item + ",") != std::string::npos;
}

// The lines are "number:controllers:group". Version 2 has one hierarchy, which names no controller.
std::optional<fs::path> own_group(const fs::path& root, const std::string& controller) {
  std::ifstream file(root / "proc/self/cgroup");
  std::string controllers;
  std::string group;
  for (std::string number; std::getline(file, number, ':') &&
                           std::getline(file, controllers, ':') && std::getline(file, group);) {
    if (lists(controllers, controller)) return group;
  }
  return std::nullopt;
}

// The folders from the top of each mount that may hold the controller's files, down to the
// process's own group.
std::vector<fs::path> group_folders(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream mounts(root / "proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string skipped;
    std::string top;
    std::string place;
    std::string type;
    std::string options;
    fields >> skipped >> skipped >> skipped >> top >> place;
    while (fields && skipped != "-") fields >> skipped;
    fields >> type >> skipped >> options;
    if (type != "cgroup2" && (type != "cgroup" || !lists(options, controller))) continue;

    folders.push_back(root / fs::path(place).relative_path());
    const std::optional<fs::path> group = own_group(root, type == "cgroup2" ? "" : controller);
    for (const fs::path& part : group.value_or(top).lexically_relative(top)) {
      if (part == "." || part == "..") break;
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

// For no limit, version 2 writes "max" and version 1 writes -1 or a huge number.
void tighten(std::optional<int64_t>& limit, int64_t found) {
  if (found > 0) limit = std::min(limit.value_or(found), found);
}

int64_t cpu_quota(const fs::path& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? 1 + ((quota - 1) / period) : 0;
}

int64_t memory_quota(const fs::path& folder) {
  int64_t bytes = 0;
  if (!(std::ifstream(folder / "memory.max") >> bytes)) {
    std::ifstream(folder / "memory.limit_in_bytes") >> bytes;
  }
  return bytes;
}

// Reading the quotas takes far longer than a small call, and every single call asks for them.
const Quotas& own_quotas() {
  static const Quotas kQuotas = read_quotas();
  return kQuotas;
}

}  // namespace

Quotas read_quotas(const fs::path& root) {
  Quotas quotas;
  for (const fs::path& folder : group_folders(root, "cpu")) tighten(quotas.cpus, cpu_quota(folder));
  for (const fs::path& folder : group_folders(root, "memory")) {
    tighten(quotas.memory_bytes, memory_quota(folder));
  }
  return quotas;
}

int usable_cpu_count() {
  const ForkDelay delay;
  const int64_t cpus = std::max(affinity_count(), 1);
  return static_cast<int>(std::min(cpus, own_quotas().cpus.value_or(cpus)));
}

int64_t usable_memory_bytes() {
  const ForkDelay delay;
  const int64_t installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(installed, own_quotas().memory_bytes.value_or(installed));
}

}  // namespace frit
