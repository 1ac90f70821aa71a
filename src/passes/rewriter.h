// Applies rules to an operator graph. A rule looks at one operator, and may build a replacement for
// its result with the calls that decompositions use.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "graph/expansion.h"
#include "passes/passes.h"

namespace frit::passes {

class Rewriter;

/// An operator that a rule looks at. Every rule sees the graph as it was before the pass.
class Match : public graph::Expansion {
 public:
  Match(Rewriter& rewriter, const graph::Node& node);

  const graph::TargetInfo& target() const;
  /// The type that a replacement must have.
  graph::Type result_type() const { return builder().graph()[node().outputs[0]].type; }
  /// The outermost operator whose result the operand is.
  std::optional<Match> producer(int operand) const;
  /// The `op` whose result the operand is. That may be an operator inside a decomposition.
  std::optional<Match> producer(int operand, std::string_view op) const;
  /// The operand's elements if the operand depends on constants alone, and otherwise null. The
  /// elements are folded at once, for the rule alone. So the graph keeps a weight as narrow as the
  /// model stores it, and keeps the operator that widens the weight for other rules to find.
  /// A large operand that has more elements than its constants have bytes is not folded.
  ConstantPtr constant(int operand) const;
  /// What a rule returns to leave the operator as it is, with a reason that `explain` shows.
  std::nullopt_t refuse(std::string reason) const;

 private:
  Rewriter* rewriter_;
};

struct Rule {
  /// The operator that the rule applies to. The rule sees only calls that have one result.
  std::string_view op;
  /// Gives the replacement, or nothing to leave the operator as it is.
  std::optional<graph::Handle> (*rewrite)(const Match&);
};

/// Each operator is replaced by the first rule that gives a replacement. If no rule does, the rules
/// are tried inside the operator's decomposition, which takes the operator's place if a rule
/// changes the decomposition or reads a value from inside it. No rule is applied to a replacement.
void rewrite(graph::Graph& graph, std::span<const Rule> rules, const Context& context);

}  // namespace frit::passes
