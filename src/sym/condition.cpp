#include "sym/condition.h"

#include <algorithm>

namespace frit::sym {

using Relation = Condition::Relation;

namespace {

// `difference` compared with 0, with each part on the side where it needs no minus sign.
Condition balanced(Relation relation, const Expr& difference) {
  std::vector<Term> positive;
  for (const Term& term : difference.terms()) {
    if (term.coefficient > 0) positive.push_back(term);
  }
  const Expr right(std::move(positive), std::max<int64_t>(difference.offset(), 0));
  const Expr left = right - difference;
  const bool swap = relation != Relation::kAtMost && left.constant();
  return {relation, swap ? right : left, swap ? left : right};
}

}  // namespace

Condition negate(const Condition& condition) {
  const auto& [relation, left, right] = condition;
  if (relation == Relation::kAtMost) return less(right, left);
  return relation == Relation::kEqual ? not_equal(left, right) : equal(left, right);
}

Expr indicator(const Condition& condition) {
  const Expr gap = condition.right - condition.left;
  if (condition.relation == Relation::kAtMost) return clamp(gap + 1, 0, 1);
  const Expr differ = min(max(gap, -gap), 1);
  return condition.relation == Relation::kEqual ? 1 - differ : differ;
}

Condition is_positive(const Expr& expr) {
  if ((1 - expr).atom()) return negate(is_positive(1 - expr));
  if (const Atom atom = expr.atom()) {
    const std::optional<int64_t> bound = atom->right.constant();
    const bool is_max = atom->kind == AtomKind::kMax;
    if (bound && (is_max ? *bound <= 0 : atom->kind == AtomKind::kMin && *bound >= 1)) {
      return is_positive(atom->left);
    }
    if (is_max && atom->left == -atom->right) return balanced(Relation::kNotEqual, atom->left);
  }
  return balanced(Relation::kAtMost, expr - 1);
}

bool holds(const Condition& condition, const Bindings& bindings) {
  const int64_t left = evaluate(condition.left, bindings);
  const int64_t right = evaluate(condition.right, bindings);
  if (condition.relation == Relation::kAtMost) return left <= right;
  return (left == right) == (condition.relation == Relation::kEqual);
}

std::string to_string(const Condition& condition, const Namer& namer) {
  const char* sign = condition.relation == Relation::kEqual ? " == " : " != ";
  if (condition.relation == Relation::kAtMost) sign = " <= ";
  return to_string(condition.left, namer) + sign + to_string(condition.right, namer);
}

}  // namespace frit::sym
