#include "os/quotas.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <string>

namespace frit {
namespace {

Quotas quotas_with(const std::map<std::string, std::string>& files) {
  const auto root = std::filesystem::temp_directory_path() / ("quotas" + std::to_string(getpid()));
  for (const auto& [name, contents] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << contents << "\n";
  }
  const Quotas quotas = read_quotas(root);
  std::filesystem::remove_all(root);
  return quotas;
}

constexpr const char* kVersion2 = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw";

TEST(Quotas, TakeTheTightestOfAServiceAndTheGroupsAboveIt) {
  const Quotas quotas = quotas_with({{"proc/self/mountinfo", kVersion2},
                                     {"proc/self/cgroup", "0::/slice/service"},
                                     {"sys/fs/cgroup/slice/cpu.max", "250000 100000"},
                                     {"sys/fs/cgroup/slice/memory.max", "max"},
                                     {"sys/fs/cgroup/slice/service/cpu.max", "800000 100000"},
                                     {"sys/fs/cgroup/slice/service/memory.max", "4096"},
                                     {"sys/fs/cgroup/slice/other/cpu.max", "100000 100000"}});
  EXPECT_EQ(quotas.cpus, 3);
  EXPECT_EQ(quotas.memory_bytes, 4096);
}

TEST(Quotas, AreAtTheTopOfAContainersOwnMount) {
  const Quotas quotas = quotas_with({{"proc/self/mountinfo", kVersion2},
                                     {"proc/self/cgroup", "0::/"},
                                     {"sys/fs/cgroup/cpu.max", "50000 100000"}});
  EXPECT_EQ(quotas.cpus, 1);
  EXPECT_EQ(quotas.memory_bytes, std::nullopt);
}

TEST(Quotas, OfVersion1HaveAMountForEachController) {
  const Quotas quotas =
      quotas_with({{"proc/self/mountinfo",
                    "31 24 0:27 /box /sys/fs/cgroup/cpuset ro - cgroup cgroup rw,cpuset\n"
                    "32 24 0:28 /box /sys/fs/cgroup/cpu,cpuacct ro - cgroup cgroup rw,cpu,cpuacct\n"
                    "33 24 0:29 / /sys/fs/cgroup/memory ro - cgroup cgroup rw,memory"},
                   {"proc/self/cgroup", "5:cpuset:/box\n4:cpu,cpuacct:/box/job\n3:memory:/box"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1"},
                   {"sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"},
                   {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "200000"},
                   {"sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000"},
                   {"sys/fs/cgroup/memory/box/memory.limit_in_bytes", "8192"}});
  EXPECT_EQ(quotas.cpus, 2);
  EXPECT_EQ(quotas.memory_bytes, 8192);
}

TEST(Quotas, MayBeAbsent) {
  EXPECT_EQ(quotas_with({}).cpus, std::nullopt);
  EXPECT_EQ(
      quotas_with({{"proc/self/mountinfo", kVersion2}, {"sys/fs/cgroup/cpu.max", "max 100000"}})
          .cpus,
      std::nullopt);
}

}  // namespace
}  // namespace frit
