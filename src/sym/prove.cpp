// Deciding conditions. Everything comes down to showing that an expression is not negative.
#include <algorithm>

#include "base/checked.h"
#include "base/ranges.h"
#include "sym/facts.h"

namespace frit::sym {
namespace {

// How many expressions one proof may look at. The proofs that models need take fewer than ten.
constexpr int kProofBudget = 40;

Truth opposite(Truth truth) {
  if (truth == Truth::kUnknown) return truth;
  return truth == Truth::kYes ? Truth::kNo : Truth::kYes;
}

}  // namespace

Truth Facts::prove(const Condition& condition) const {
  try {
    const Expr difference = simplify(condition.right - condition.left);
    if (condition.relation == Condition::Relation::kEqual) return prove_zero(difference);
    if (condition.relation == Condition::Relation::kNotEqual) {
      return opposite(prove_zero(difference));
    }
    if (is_non_negative(difference)) return Truth::kYes;
    return is_non_negative(-difference - 1) ? Truth::kNo : Truth::kUnknown;
  } catch (const SizeOverflow&) {
    return Truth::kUnknown;
  }
}

Truth Facts::prove_zero(const Expr& expr) const {
  if (expr.constant()) return expr == 0 ? Truth::kYes : Truth::kNo;
  if (contains(non_zero_, expr) || contains(non_zero_, -expr)) return Truth::kNo;
  if (is_non_negative(expr - 1) || is_non_negative(-expr - 1)) return Truth::kNo;
  return is_non_negative(expr) && is_non_negative(-expr) ? Truth::kYes : Truth::kUnknown;
}

bool Facts::is_non_negative(const Expr& expr) const {
  int budget = kProofBudget;
  try {
    return search_non_negative(expr, budget);
  } catch (const SizeOverflow&) {
    return false;
  }
}

// Intervals forget that the two sides of `n - min(n, 8)` move together. So where intervals fail,
// the search replaces one atom by a symbolic bound, which can only make the expression smaller, and
// tries again.
bool Facts::search_non_negative(const Expr& expr, int& budget) const {
  const Range known = range(expr);
  if (known.low >= 0) return true;
  if (known.high < 0 || --budget < 0) return false;
  const auto implies = [&](const Expr& fact) { return range(expr - fact).low >= 0; };
  if (std::ranges::any_of(non_negative_, implies)) return true;

  for (int i = count_of(expr.terms()) - 1; i >= 0; --i) {
    for (const Atom& atom : expr.terms()[i].factors) {
      if (atom->kind == AtomKind::kSymbol && !extents_.contains(atom->symbol)) continue;
      const std::optional<Linear> linear = linear_in(expr, atom);
      if (linear && bound_atom(atom, *linear, budget)) return true;
    }
  }
  return false;
}

bool Facts::bound_atom(const Atom& atom, const Linear& linear, int& budget) const {
  const Range slope = range(linear.stride);
  const bool rising = slope.low >= 0;
  if (!rising && slope.high > 0) return false;
  const auto holds_at = [&](const Expr& value) {
    return search_non_negative(linear.base + (linear.stride * value), budget);
  };
  switch (atom->kind) {
    case AtomKind::kSymbol: return holds_at(rising ? Expr(0) : extent(atom->symbol) - 1);
    case AtomKind::kMod:
      return range(atom->right).low >= 0 && holds_at(rising ? Expr(0) : atom->right - 1);
    case AtomKind::kMin:
    case AtomKind::kMax:
      // Either operand bounds the atom on one side. On the other side the proof must hold for both
      // operands, since the atom equals one of them.
      if (rising == (atom->kind == AtomKind::kMax)) {
        return holds_at(atom->left) || holds_at(atom->right);
      }
      return holds_at(atom->left) && holds_at(atom->right);
    case AtomKind::kFloorDiv: {
      // k * (x // k) lies between x - (k - 1) and x. An integer above -1 is not negative.
      const int64_t k = atom->right.constant().value_or(0);
      if (k <= 0) return false;
      const Expr bound = rising ? atom->left - (k - 1) : atom->left;
      return search_non_negative((linear.base * k) + (linear.stride * bound) + (k - 1), budget);
    }
  }
  return false;
}

}  // namespace frit::sym
