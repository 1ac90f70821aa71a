// One model's place in a cache, which has an entry for each CPU that it was stored for.
#pragma once

#include <memory>
#include <string>

#include "base/cache.h"
#include "driver/stored/records.h"
#include "graph/graph.h"

namespace frit::driver {

class Shelf {
 public:
  Shelf(std::shared_ptr<Cache> cache, const graph::Graph& source, const Options& options);

  /// For the CPU that `Options::cpu` means. It has no variants if none are stored.
  StoredModel find(const std::string& cpu) const;
  /// It comes after the kernels and weights, and throws if any of those could not be written.
  void store(const StoredModel& model) const;

 private:
  std::string entry_name(const cpu::Machine& machine) const;

  std::shared_ptr<Cache> cache_;
  std::string group_;
};

}  // namespace frit::driver
