// The bodies of op::Size.
#include "base/ranges.h"
#include "plugin/callback.h"

namespace frit::op {
namespace {

using detail::Access;
using detail::SizeState;
using sym::Expr;

SizeState combined(const Size& a, const Size& b, Expr (*combine)(const Expr&, const Expr&)) {
  const SizeState& left = Access::state(a);
  const SizeState& right = Access::state(b);
  const detail::Scope scope = detail::common_scope(left.scope, right.scope);
  SizeState result{combine(left.expr, right.expr), scope, left.divisors};
  for (const Expr& divisor : right.divisors) append_unique(result.divisors, divisor);
  return result;
}

// The formula divides by at least 1, so that what is proved of the formula holds even in a call
// that is about to be refused.
Size divided(const Size& a, const Size& b, Expr (*divide)(const Expr&, const Expr&)) {
  if (b.constant().value_or(1) < 1) fail<detail::Mistake>("divides a size by {}", *b.constant());
  SizeState result = combined(a, max(b, 1), divide);
  if (!b.constant()) append_unique(result.divisors, Access::state(b).expr);
  return Access::size(std::move(result));
}

}  // namespace

Size::Size(int64_t number) : Size(Access::size({.expr = number})) {}

std::optional<int64_t> Size::constant() const { return state_->expr.constant(); }

Size operator+(const Size& a, const Size& b) {
  return Access::size(combined(a, b, sym::operator+));
}
Size operator-(const Size& a, const Size& b) {
  return Access::size(combined(a, b, sym::operator-));
}
Size operator*(const Size& a, const Size& b) {
  return Access::size(combined(a, b, sym::operator*));
}
Size operator/(const Size& a, const Size& b) { return divided(a, b, sym::floor_div); }
Size operator%(const Size& a, const Size& b) { return divided(a, b, sym::mod); }
Size min(const Size& a, const Size& b) { return Access::size(combined(a, b, sym::min)); }
Size max(const Size& a, const Size& b) { return Access::size(combined(a, b, sym::max)); }

Size product(const Shape& sizes) {
  Size result = 1;
  for (const Size& size : sizes) result = result * size;
  return result;
}

Shape detail::to_public(const std::vector<Expr>& sizes, Scope scope) {
  return map_to_vector(sizes, [&](const Expr& size) {
    return Access::size({size, size.constant() ? kEveryScope : scope});
  });
}

sym::Condition::Relation detail::relation_of(const Condition& condition) {
  using enum sym::Condition::Relation;
  if (condition.relation == Condition::Relation::kAtMost) return kAtMost;
  return condition.relation == Condition::Relation::kEqual ? kEqual : kNotEqual;
}

}  // namespace frit::op
