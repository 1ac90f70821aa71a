#include "runtime/profiler.h"

#include <fmt/core.h>

#include "base/text.h"
#include "loop/printer.h"
#include "tensor/tensor.h"

namespace frit::runtime {
namespace {

std::string types_text(const std::vector<int>& ids, std::span<const View> arrays) {
  return join(ids, ", ", [&](int id) {
    return fmt::format("{}{}", dtype_name(arrays[id].dtype), list_text(arrays[id].shape));
  });
}

}  // namespace

void Profiler::finish(const exec::Launch& launch, std::span<const View> arrays,
                      const sym::Bindings& sizes, int threads, Seconds time) {
  const ProfiledStep figures{
      .name = loop::stage_names(launch.kernel) + " -> " + types_text(launch.results(), arrays),
      .nodes = launch.sources,
      .start = started_,
      .seconds = time.count(),
      .flops = sym::evaluate(launch.cost.flops, sizes),
      .bytes = sym::evaluate(launch.cost.bytes, sizes),
      .threads = threads,
      .byte_flops = sym::evaluate(launch.cost.byte_flops, sizes),
  };
  visits_.push_back({figures, &launch, sizes});
}

void Profiler::finish(const exec::HostStep& native, std::span<const View> arrays,
                      const sym::Bindings& sizes) {
  const double seconds = now() - started_;
  int64_t bytes = 0;
  for (const std::vector<int>* ids : {&native.operands, &native.results}) {
    for (const int id : *ids) bytes += byte_count(arrays[id].dtype, arrays[id].shape);
  }
  const ProfiledStep figures{.name = "native -> " + types_text(native.results, arrays),
                             .nodes = {native.source},
                             .start = started_,
                             .seconds = seconds,
                             .bytes = bytes};
  visits_.push_back({figures, &native, sizes});
}

double Profiler::now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - origin_).count();
}

}  // namespace frit::runtime
