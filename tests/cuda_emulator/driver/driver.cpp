#include "driver/driver.h"

#include <cstdio>
#include <cstdlib>

namespace emulator {

Driver& driver() {
  // Never destroyed, since a program may make calls while it exits.
  static auto* const kDriver = new Driver;
  return *kDriver;
}

void report(const std::string& message) {
  std::fprintf(stderr, "CUDA emulator: %s\n", message.c_str());
}

uint64_t setting(const char* name, uint64_t fallback) {
  const char* text = std::getenv(name);
  return text && *text ? std::strtoull(text, nullptr, 10) : fallback;
}

uintptr_t new_handle_number() {
  // Above the handles that stand for the default streams and for contexts.
  static uintptr_t last = 0x10000;
  return last += 16;
}

uint64_t device_memory_bytes() { return setting("CUDA_EMULATOR_MEMORY", uint64_t{4} << 30); }

CUresult handle_exception(const char* signature) {
  try {
    throw;
  } catch (const Error& error) {
    std::string_view name = signature;
    name = name.substr(0, name.find('('));
    name.remove_prefix(name.rfind(' ') + 1);
    if (!error.message.empty()) report(std::string(name) + ": " + error.message);
    return error.code;
  } catch (const std::bad_alloc&) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

}  // namespace emulator

uint64_t cuEmulatorCounter(const char* name) {
  emulator::Driver& driver = emulator::driver();
  const std::scoped_lock held(driver.lock);
  const emulator::Counters& counters = driver.counters;
  uint64_t live_bytes = 0;
  for (const emulator::Device& device : driver.devices) live_bytes += device.live_bytes;
  const std::pair<std::string_view, uint64_t> values[] = {
      {"launches", counters.launches},
      {"graph_launches", counters.graph_launches},
      {"copies_to_device", counters.copies_to_device},
      {"bytes_to_device", counters.bytes_to_device},
      {"copies_to_host", counters.copies_to_host},
      {"bytes_to_host", counters.bytes_to_host},
      {"copies_on_device", counters.copies_on_device},
      {"allocations", counters.allocations},
      {"modules", counters.modules},
      {"synchronizations", counters.synchronizations},
      {"faults", counters.faults},
      {"live_device_bytes", live_bytes},
      {"warp_instructions", driver.machine.instructions_run}};
  for (const auto& [known, value] : values) {
    if (known == name) return value;
  }
  return ~uint64_t{0};
}
