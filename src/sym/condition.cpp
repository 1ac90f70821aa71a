#include "sym/condition.h"

namespace frit::sym {

using Relation = Condition::Relation;

Condition negate(const Condition& condition) {
  const auto& [relation, left, right] = condition;
  if (relation == Relation::kAtMost) return less(right, left);
  return relation == Relation::kEqual ? not_equal(left, right) : equal(left, right);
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
