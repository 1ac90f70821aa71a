// Keeps the result of planning from one process to the next. The cache only saves time: a function
// gets the variants that it would get without the cache, and in the same order.
//
// An entry holds none of the model's weights. The entry names the tensors that the graph has, and
// has the plans that compute the folded ones, such as Winograd's filters.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "jit/pipeline.h"
#include "os/cache.h"

namespace frit::jit {

class PlanCache {
 public:
  /// A cache that holds nothing.
  PlanCache() = default;
  /// `hardware` is the `Hardware::key` of the target that plans are made for.
  PlanCache(std::shared_ptr<Cache> cache, std::string hardware)
      : cache_(std::move(cache)), hardware_(std::move(hardware)) {}

  struct Request {
    const graph::Graph& source;
    const VariantRequest& variant;
    /// The number of variants that the function has had. Each number has one entry, so the entries
    /// are as few as the variants.
    int number = 0;
    /// Whether the variant's call passes a plan's guards. Planning learns of a call only through
    /// guards, so such a plan is the one that planning would make.
    std::function<bool(const CompiledGraph&)> serves_call;
  };

  /// Gives what `compile_graph` gives.
  CompiledGraph find_or_compile(const Request& request, const Options& options,
                                target::Target& target, Cancellation& cancellation) const;

 private:
  std::shared_ptr<Cache> cache_ = std::make_shared<Cache>();
  std::string hardware_;
  /// Each cut's plan holds the rest of its graph, so one model's plans could push all else out of
  /// the cache. They may take an eighth of the default folder.
  std::shared_ptr<std::atomic<int64_t>> bytes_left_ =
      std::make_shared<std::atomic<int64_t>>(int64_t{16} << 20);
};

}  // namespace frit::jit
