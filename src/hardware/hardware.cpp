#include "hardware/hardware.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "cpu/cpu_device.h"
#include "cpu/cpu_target.h"
#include "cpu/limits.h"
#include "cuda/cuda_target.h"
#include "os/locks.h"
#include "os/thread_pool.h"

namespace frit::hardware {

Hardware Hardware::wanted_by(const Options& options) {
  if (options.device.is_host()) {
    return {.machine = cpu::named_machine(options.cpu.empty() ? "native" : options.cpu)};
  }
  if (!options.cpu.empty()) {
    fail<InputError>("cpu is '{}', but the device is {}", options.cpu, options.device.name());
  }
  return {.kind = options.device.kind()};
}

bool Hardware::may_stand_in(const Options& options) const {
  return kind == Device::Kind::kCpu && options.device.is_host() && options.cpu.empty() &&
         machine.runs_here();
}

// The widest vectors count first, and then the most features.
bool Hardware::is_faster_than(const Hardware& other) const {
  const auto worth = [](const cpu::Machine& each) {
    return std::pair(each.blocking.lanes, std::ranges::count(each.features, '+'));
  };
  return worth(machine) > worth(other.machine);
}

std::unique_ptr<target::Target> Hardware::make_target(Device device,
                                                      std::shared_ptr<Cache> cache) const {
  if (kind == Device::Kind::kCpu) return cpu::make_cpu_target(machine, std::move(cache));
  return cuda::make_cuda_target(device, cpu::make_cpu_target(cpu::host_machine(), cache), cache);
}

// The devices are never destroyed, since a stream may still be at work when the process ends.
runtime::Device& device_at(Device place) {
  static Mutex mutex;
  const std::scoped_lock lock(mutex);
  static auto* const devices = new std::map<Device, std::shared_ptr<runtime::Device>>;
  if (!devices->contains(place)) {
    std::shared_ptr<runtime::Device> device =
        place.is_host() ? std::make_shared<cpu::CpuDevice>() : cuda::make_cuda_device(place);
    device->expect_present();
    devices->emplace(place, std::move(device));
  }
  return *devices->at(place);
}

void check_memory(const Tensor& tensor, std::string_view name) {
  const Device place = tensor.device();
  if (place.is_host() || tensor.size() == 0 || device_at(place).can_address(tensor.data())) return;
  fail<InputError>("{} is not in the memory of {}", name, place.name());
}

Limits measure_host(int threads) {
  return cpu::measure_limits(cpu::host_machine(), parallel_for_on(threads), threads);
}

}  // namespace frit::hardware
