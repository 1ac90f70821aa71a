// What a compiled variant assumes of a call, as plain data: where each size symbol comes from, and
// the conditions on the symbols.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sym/condition.h"

namespace frit::sym {

/// Where a call gives the value of a size symbol.
struct Source {
  enum class Kind : uint8_t {
    kInputAxis,     // `axis` of input number `position`
    kArgument,      // number `position` of the sizes that a caller passes to a part of a model
    kFormula,       // formula number `position`, which may read the elements of small inputs
    kAbbreviation,  // `meaning`, in older symbols
    kThreadCount,
    kCapacity,  // of a cache's buffer, which the runtime sets once the checks have held
  };

  Kind kind = Kind::kInputAxis;
  int position = 0;
  /// The axis and the tensor whose size the symbol is, if any, for messages.
  int axis = 0;
  std::string tensor;
  std::string name;  // for printing
  Expr meaning;
  /// Whether `tensor` lies inside the model and is not one of its inputs.
  bool is_inner = false;
  /// Whether the symbol follows the elements of tensors, and so may change with every call.
  bool is_data = false;
  /// Whether the symbol is a condition's answer, as 0 or 1.
  bool is_truth = false;
  /// If the symbol is one half of a signed number: the user's name for that number, and which half
  /// the symbol is, 1 or -1.
  std::string whole;
  int sign = 0;
};

struct Check {
  enum class Kind : uint8_t {
    kGuard,        // a call that fails a guard needs another variant
    kRequirement,  // a call that fails a requirement is wrong
  };

  Kind kind = Kind::kGuard;
  Condition condition;
  std::string asker;  // such as "node 'q' (MatMul)"
  std::string need;   // of a requirement: completes "<asker> needs ..."
  /// What a failure shows, if the condition itself would only puzzle.
  std::optional<Condition> shown;
  /// How many symbols there were when the check was made.
  int symbols = 0;
};

struct Contract {
  /// Gives the value of a source other than an abbreviation.
  using Reader = std::function<int64_t(const Source&)>;

  /// The source of each size symbol, by the symbol's id.
  std::vector<Source> sources;
  /// The checks are in order: each check was simplified on the assumption that the earlier checks
  /// hold.
  std::vector<Check> checks;

  /// Fills `sizes`, and returns the first check that fails, or null. A symbol is read only once all
  /// the checks that are older than the symbol have held, since the symbol may have no value
  /// otherwise.
  const Check* bind(const Reader& read, Bindings& sizes) const;

  /// The check in the user's names: "sr == 16000".
  std::string describe(const Check& check) const;
  /// The values that the condition depends on: "input 'x' has 3 on axis 0".
  std::string describe_sizes(const Condition& condition, const Bindings& sizes) const;
  /// Says, in the user's names, why a requirement fails for these sizes.
  std::string describe_failure(const Check& check, const Bindings& sizes) const;
  /// The namer refers to this contract, which must outlive the namer.
  Namer namer() const;
};

/// Throws InputError if no symbol can have this value.
int64_t checked_size(const Source& source, int64_t value);

}  // namespace frit::sym
