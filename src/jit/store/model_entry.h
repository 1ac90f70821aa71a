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

  /// For the CPU that `Options::cpu` means. It has no variants if none are stored.
  StoredModel find(const std::string& cpu) const;
  /// It comes after the kernels and weights, and throws if any of those could not be written.
  void store(const StoredModel& model) const;

 private:
  std::string entry_name(const cpu::Machine& machine) const;

  std::shared_ptr<Cache> cache_;
  std::string group_;
};

}  // namespace frit::jit
