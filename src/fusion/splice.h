// Copying one body into another.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "loop/builder.h"
#include "sym/substitute.h"

namespace frit::fusion {

struct Splice {
  /// What the body's axes stand for in the new body.
  sym::Substitution symbols;
  /// Where this mask is false, the copy must neither load, store nor fail.
  std::optional<loop::Value> mask;
  /// May supply a load's value. The function sees the load with its new indices and mask.
  std::function<std::optional<loop::Value>(const loop::Instruction&, std::optional<loop::Value>)>
      replace_load;
  /// May change each new value. The function sees the new values so far, with the newest last.
  std::function<loop::Value(std::span<const loop::Value>)> revise;
};

/// Gives the new value of each instruction. A store is not copied: a store's new value is the value
/// to be stored.
std::vector<loop::Value> splice(loop::Builder& builder, const loop::Body& body, Splice how);

/// Copies the body with its store.
loop::Body finish_with(loop::Builder& builder, const loop::Body& body, Splice how);

/// Copies each of the stage's bodies in place of itself. `how` gets the new body's builder, and the
/// old body.
void rewrite(loop::Stage& stage, sym::Facts& facts,
             const std::function<Splice(loop::Builder&, const loop::Body&)>& how);

}  // namespace frit::fusion
