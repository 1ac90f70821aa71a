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

/// Any number of threads may use a registry at once. A definition is never moved or removed.
class Registry {
 public:
  /// Refuses a malformed or duplicate definition with a ModelError.
  void add(const OpDef& definition) { add_all({&definition, 1}); }
  /// Adds all the definitions, or none if any definition is refused.
  void add_all(std::span<const OpDef> definitions);

  /// Null if no operator has this name.
  const OpDef* find(std::string_view name) const;
  /// Every definition, sorted by name.
  std::vector<const OpDef*> all() const;

 private:
  mutable Mutex mutex_;
  std::map<std::string, OpDef, std::less<>> definitions_;
};

}  // namespace frit::graph
