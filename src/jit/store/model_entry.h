// One model's place in a cache, which has an entry for each CPU that it was stored for.
#pragma once

#include <memory>
#include <string>

#include "graph/graph.h"
#include "jit/store/records.h"
#include "os/cache.h"

namespace frit::jit {

class ModelEntry {
 public:
  ModelEntry(std::shared_ptr<Cache> cache, const graph::Graph& source, const Options& options);

  /// For the hardware that the options want. The result has no variants if none are stored.
  StoredModel find(const Options& options) const;
  /// It comes after the kernels and weights, and throws if any of those could not be written.
  void store(const StoredModel& model) const;

 private:
  std::string entry_name(const hardware::Hardware& hardware) const;

  std::shared_ptr<Cache> cache_;
  std::string group_;
};

}  // namespace frit::jit
