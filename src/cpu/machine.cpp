#include "cpu/machine.h"

#include <unistd.h>

#include <algorithm>

#include "base/ranges.h"
#include "base/text.h"
#include "cpu/llvm/toolchain.h"

namespace frit::cpu {

Machine host_machine() {
  const Host host = detect_host();
  const auto has = [&](const char* feature) { return contains(host.features, feature); };
  Machine machine{.triple = host.triple, .cpu = host.cpu, .features = join(host.features, ",")};
  if (host.triple.starts_with("aarch64")) {
    machine.schedule = kNeonSchedule;
    return machine;
  }
  machine.schedule = kSseSchedule;
  if (has("+avx2")) machine.schedule = kAvx2Schedule;
  if (has("+avx512f") && has("+avx512bw") && has("+avx512vl")) machine.schedule = kAvx512Schedule;
  machine.converts_float16 = has("+f16c");
  return machine;
}

loop::TargetInfo target_info(const Machine& machine) {
  const auto [lanes, rows, vectors] = machine.schedule;
  loop::TargetInfo info{.panel_columns = int64_t{lanes} * vectors, .tile_rows = rows};
  // Virtual machines often report no cache, or a shared one. The defaults stand in then.
  info.cache_bytes =
      std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), info.cache_bytes, 4 * info.cache_bytes);
  return info;
}

}  // namespace frit::cpu
