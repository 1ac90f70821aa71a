// The operators that there are.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/op_def.h"
#include "os/locks.h"

namespace frit::graph {

/// Any number of threads may use one at once. Definitions stay where they are, and for good.
class Registry {
 public:
  /// Refuses a malformed or duplicate definition with a ModelError.
  void add(const OpDef& definition) { add_all({&definition, 1}); }
  /// If one is refused, none is added.
  void add_all(std::span<const OpDef> definitions);

  /// Null if there is none.
  const OpDef* find(std::string_view name) const;
  /// By name.
  std::vector<const OpDef*> all() const;

 private:
  mutable Mutex mutex_;
  std::map<std::string, OpDef, std::less<>> definitions_;
};

}  // namespace frit::graph
