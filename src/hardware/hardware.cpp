#include "hardware/hardware.h"

#include <algorithm>

#include "cpu/cpu_target.h"
#include "cpu/limits.h"
#include "os/thread_pool.h"

namespace frit::hardware {

Hardware Hardware::wanted_by(const Options& options) {
  return {cpu::named_machine(options.cpu.empty() ? "native" : options.cpu)};
}

bool Hardware::may_stand_in(const Options& options) const {
  return options.cpu.empty() && machine.runs_here();
}

// The widest vectors count first, and then the most features.
bool Hardware::is_faster_than(const Hardware& other) const {
  const auto worth = [](const cpu::Machine& each) {
    return std::pair(each.blocking.lanes, std::ranges::count(each.features, '+'));
  };
  return worth(machine) > worth(other.machine);
}

std::unique_ptr<target::Target> Hardware::make_target(std::shared_ptr<Cache> cache) const {
  return cpu::make_cpu_target(machine, std::move(cache));
}

Limits measure_host(int threads) {
  return cpu::measure_limits(cpu::host_machine(), parallel_for_on(threads), threads);
}

}  // namespace frit::hardware
