// Copying one body into another.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "loop/builder.h"
#include "sym/substitute.h"

namespace frit::fusion {

struct Splice {
  /// What the body's axes stand for in the new one.
  sym::Substitution symbols;
  /// Where this is false, the copy must neither load, store nor fail.
  std::optional<loop::Value> mask;
  /// May supply a load's value. It sees the load with its new indices and mask.
  std::function<std::optional<loop::Value>(const loop::Instruction&, std::optional<loop::Value>)>
      replace_load;
};

/// Gives the new value of each instruction. A store is not copied: its value is what it stores.
std::vector<loop::Value> splice(loop::Builder& builder, const loop::Body& body, Splice how);

/// Copies the body with its store.
loop::Body finish_with(loop::Builder& builder, const loop::Body& body, Splice how);

}  // namespace frit::fusion
