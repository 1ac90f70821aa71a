// The comparisons of indices with which a Pad or a Concat chooses between its operands.
#pragma once

#include <optional>

#include "loop/ir.h"
#include "sym/facts.h"

namespace frit::loop {

/// Whether the instruction has to run even if nothing reads its value.
inline bool has_effect(const Instruction& each) {
  return each.op == Op::kBind || each.op == Op::kCheck;
}

/// For a comparison of indices, the expression that is not negative exactly where the comparison
/// holds.
std::optional<Expr> margin_of(const Body& body, int comparison);

/// Drops the comparisons that the facts decide, and the selections, masks and loads that are then
/// of no use.
void decide_tests(Stage& stage, sym::Facts& facts);

}  // namespace frit::loop
