// Finds the values that the host can work out from a call's small inputs and its sizes, and makes
// size symbols of those values. This is how a branch on a sample rate gets a guard, and how a shape
// that is an input needs no cut.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/graph.h"
#include "loop/formula.h"
#include "sym/shape_env.h"

namespace frit::graph {

using loop::kMaxReadElements;

class Formulas {
 public:
  /// The inputs of the call at hand, if there is a call. Large inputs need no elements.
  using Inputs = std::optional<std::span<const View>>;

  /// `graph` is still being built.
  Formulas(Graph& graph, sym::ShapeEnv& env, Inputs inputs)
      : graph_(graph), env_(env), inputs_(inputs), builder_(env.facts()) {}

  /// A formula for each element, if the value is small and needs no kernel's result.
  std::optional<std::vector<loop::Value>> elements(ValueId id);
  /// Whether every input that the formula reads has just one element.
  bool reads_only_scalars(loop::Value formula) const;

  /// The value of a bool, or of an int64 that the checks so far keep from being negative. Equal
  /// formulas share a symbol.
  Expr size(loop::Value formula);
  /// The value of any int64, as the difference of two sizes. Messages show the value as the formula
  /// `shown`.
  Expr integer(loop::Value formula, loop::Value shown);

  /// The symbols' formulas, indexed by the `position` of each symbol's source.
  const std::vector<loop::Formula>& all() const { return formulas_; }

 private:
  class Domain;

  std::vector<const Node*> nodes_to_unroll(ValueId id);
  std::optional<loop::Value> element(ValueId id, int64_t offset);
  sym::Symbol new_symbol(loop::Formula formula, sym::Source source);
  std::string text_of(loop::Value formula) const;
  std::string load_name(const loop::Instruction& load) const;

  Graph& graph_;
  sym::ShapeEnv& env_;
  Inputs inputs_;
  loop::Builder builder_;
  std::map<ValueId, std::vector<loop::Value>> unrolled_;
  std::map<int, sym::Symbol> symbols_;  // by instruction
  std::map<int, Expr> integers_;        // by instruction
  std::vector<loop::Formula> formulas_;
};

}  // namespace frit::graph
