// Keeps the result of planning from one process to the next. The cache only saves time: a function
// gets the variants that it would get without the cache, and in the same order.
//
// An entry holds none of the model's tensors. The entry names those that the graph has, and has the
// plans that compute the folded ones, such as Winograd's filters.
#pragma once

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
};

}  // namespace frit::jit
