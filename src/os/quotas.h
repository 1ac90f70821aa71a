// How much of the machine this process may use.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace frit {

/// The tightest limits of the process's control groups and of the groups above them.
struct Quotas {
  std::optional<int64_t> cpus;  // rounded up
  std::optional<int64_t> memory_bytes;
};

/// Reads control groups of versions 1 and 2. `root` is where /proc and the mounts are found.
Quotas read_quotas(const std::filesystem::path& root = "/");

/// The CPUs in the affinity mask, or fewer if a quota says so. At least 1.
int usable_cpu_count();

/// The machine's memory, or less if a quota says so.
int64_t usable_memory_bytes();

}  // namespace frit
