#include "driver/driver.h"

#include <cstdio>
#include <cstdlib>

namespace emulator {
namespace {

// The name of a call, without its version.
std::string_view name_in(std::string_view signature) {
  signature = signature.substr(0, signature.find('('));
  signature.remove_prefix(signature.rfind(' ') + 1);
  return signature.substr(0, signature.find("_v"));
}

}  // namespace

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

int compute_capability() { return static_cast<int>(setting("CUDA_EMULATOR_CAPABILITY", 80)); }

CUresult handle_exception(const char* signature) {
  try {
    throw;
  } catch (const Error& error) {
    if (!error.message.empty()) report(std::string(name_in(signature)) + ": " + error.message);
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
  for (const auto& [signature, count] : counters.calls) {
    if (emulator::name_in(signature) == emulator::name_in(name)) return count;
  }
  return std::string_view(name).starts_with("cu") ? 0 : ~uint64_t{0};
}
