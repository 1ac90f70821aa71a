// One model's place in a cache. The place has an entry for each CPU that the model was stored for.
#pragma once

#include <memory>
#include <string>

#include "graph/graph.h"
#include "jit/store/records.h"
#include "os/cache.h"

namespace frit::jit {

class ModelEntries {
 public:
  ModelEntries(std::shared_ptr<Cache> cache, const graph::Graph& source, const Options& options);

  /// The stored model for the hardware that the options want. The result has no variants if none
  /// are stored.
  StoredModel find(const Options& options) const;
  /// Call this after storing the kernels and weights. Throws if any cache entry could not be
  /// written.
  void store(const StoredModel& model) const;

 private:
  std::string entry_name(const hardware::Hardware& hardware) const;

  std::shared_ptr<Cache> cache_;
  std::string group_;
};

}  // namespace frit::jit
