#include "cpu/machine.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/ranges.h"
#include "base/text.h"
#include "cpu/llvm/toolchain.h"

namespace frit::cpu {
namespace {

// The extensions of x86-64 that kernels may use. The other extensions serve operating systems,
// cryptography and the like. Virtual machines hide such extensions freely, so those extensions must
// not decide where code can run.
constexpr auto kKernelFeatures = std::to_array<std::string_view>({
    "64bit",    "cmov",     "popcnt",       "lzcnt",       "bmi",        "bmi2",       "tbm",
    "movbe",    "sse",      "sse2",         "sse3",        "ssse3",      "sse4.1",     "sse4.2",
    "sse4a",    "avx",      "avx2",         "fma",         "fma4",       "xop",        "f16c",
    "gfni",     "avxvnni",  "avxneconvert", "evex512",     "avx512f",    "avx512bw",   "avx512cd",
    "avx512dq", "avx512vl", "avx512vbmi",   "avx512vbmi2", "avx512vnni", "avx512bf16", "avx512fp16",
});

// A CPU's name brings all its extensions with it, so the extensions that kernels do not use are
// switched off one by one. The host's list names every extension that LLVM knows, whether the host
// has it or not.
void keep_kernel_features(std::vector<std::string>& features) {
  const auto is_for_kernels = [](std::string_view feature) {
    return contains(kKernelFeatures, feature.substr(1));
  };
  std::erase_if(features, [&](const std::string& feature) { return !is_for_kernels(feature); });
  for (const std::string& feature : host_processor().features) {
    if (!is_for_kernels(feature)) features.push_back("-" + feature.substr(1));
  }
  std::ranges::sort(features);
}

Machine machine_of(Processor processor) {
  if (processor.triple.starts_with("x86_64")) keep_kernel_features(processor.features);
  Machine machine{
      .triple = processor.triple, .cpu = processor.cpu, .features = join(processor.features, ",")};
  if (machine.triple.starts_with("aarch64")) {
    machine.blocking = kNeonBlocking;
    return machine;
  }
  machine.blocking = kSseBlocking;
  if (machine.has("avx2")) machine.blocking = kAvx2Blocking;
  if (machine.has("avx512f") && machine.has("avx512bw") && machine.has("avx512vl")) {
    machine.blocking = kAvx512Blocking;
  }
  machine.converts_float16 = machine.has("f16c");
  machine.streams_unaided = machine.cpu.starts_with("znver");
  return machine;
}

}  // namespace

// More than 12 rows would run out of general registers for their addresses.
int RegisterBlocking::tile_rows(int vectors) const { return std::min(sums / vectors, 12); }

bool Machine::has(std::string_view feature) const {
  return (features + ",").find("+" + std::string(feature) + ",") != std::string::npos;
}

bool Machine::has_dot(int terms, int lanes) const {
  if (lanes == 16) return has(terms == 4 ? "avx512vnni" : "avx512bw");
  if (lanes != 8) return lanes == 4 && terms == 4 && has("dotprod");
  return terms == 4 ? has("avxvnni") || (has("avx512vnni") && has("avx512vl")) : has("avx2");
}

// Only on x86-64 does the host name all the features that it lacks.
bool Machine::runs_here() const {
  const Processor host = host_processor();
  const auto is_missed = [&](const std::string& feature) {
    return feature.starts_with('-') && has(feature.substr(1));
  };
  return triple == host.triple && std::ranges::none_of(host.features, is_missed) &&
         (triple.starts_with("x86_64") || cpu == host.cpu || cpu == "generic");
}

Machine host_machine() {
  Processor host = host_processor();
  // On AArch64, LLVM leaves the dot products out of the host's list, and knows them by the CPU's
  // name.
  if (host.triple.starts_with("aarch64") &&
      contains(named_processor(host.cpu).features, "+dotprod")) {
    host.features.emplace_back("+dotprod");
  }
  Machine machine = machine_of(std::move(host));
  // Virtual machines often report no cache, or a shared cache. The default stands in then.
  machine.cache_bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), machine.cache_bytes,
                                            4 * machine.cache_bytes);
  return machine;
}

Machine named_machine(const std::string& name) {
  return name == "native" ? host_machine() : machine_of(named_processor(name));
}

}  // namespace frit::cpu
