#include "runtime/profiler.h"

#include <fmt/core.h>

#include "base/text.h"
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
      .name = launch.title + " -> " + types_text(launch.results(), arrays),
      .nodes = launch.sources,
      .start = started_,
      .seconds = time.count(),
      .flops = sym::evaluate(launch.cost.flops, sizes),
      .bytes = sym::evaluate(launch.cost.bytes, sizes),
      .threads = threads,
      .byte_flops = sym::evaluate(launch.cost.byte_flops, sizes),
  };
  visits_.push_back({figures, &launch, sizes});
  started_ += time.count();
}

void Profiler::finish(const exec::HostStep& step, std::span<const View> arrays,
                      const sym::Bindings& sizes) {
  const double seconds = now() - started_;
  const auto bytes_of = [&](std::span<const int> ids) {
    int64_t bytes = 0;
    for (const int id : ids) bytes += arrays[id].bytes();
    return bytes;
  };
  ProfiledStep figures{.name = step.title + ", native",
                       .nodes = {step.source},
                       .start = started_,
                       .seconds = seconds,
                       .bytes = bytes_of(step.operands) + bytes_of(step.results)};
  if (std::holds_alternative<exec::WriteCache>(step.action)) {
    const bool is_in_place = arrays[step.operands[0]].data == arrays[step.results[0]].data;
    figures.name = is_in_place ? "cache in place" : "cache copy";
    if (is_in_place) figures.bytes = 2 * bytes_of(std::span(step.operands).subspan(1));
  }
  figures.name += " -> " + types_text(step.results, arrays);
  visits_.push_back({figures, &step, sizes});
}

double Profiler::now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - origin_).count();
}

}  // namespace frit::runtime
