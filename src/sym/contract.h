// What a compiled variant assumes of a call, as plain data: where each size symbol comes from, and
// the conditions on them.
#pragma once

#include <string>
#include <vector>

#include "sym/condition.h"

namespace frit::sym {

/// Where a call gives the value of a size symbol.
struct Source {
  enum class Kind : uint8_t { kInputAxis, kThreadCount };

  Kind kind = Kind::kInputAxis;
  int input = 0;
  int axis = 0;
  std::string input_name;
  std::string name;  // for printing
};

struct Check {
  enum class Kind : uint8_t {
    kGuard,        // if it fails, the call needs another variant
    kRequirement,  // if it fails, the call is wrong
  };

  Kind kind = Kind::kGuard;
  Condition condition;
  std::string asker;  // such as "node 'q' (MatMul)"
  std::string need;   // of a requirement: completes "<asker> needs ..."
};

struct Contract {
  /// Indexed by the size symbols' ids.
  std::vector<Source> sources;
  /// In order: each was simplified on the assumption that the earlier ones hold.
  std::vector<Check> checks;

  /// The first check that fails, or null.
  const Check* first_failure(const Bindings& sizes) const;
  /// Says, in the user's names, why a requirement fails for these sizes.
  std::string describe_failure(const Check& check, const Bindings& sizes) const;
  /// Refers to this contract.
  Namer namer() const;
};

}  // namespace frit::sym
