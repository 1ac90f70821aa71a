// A comparison of two expressions. A condition has no conversion to bool: see `Facts` and
// `ShapeEnv`.
#pragma once

#include "sym/expr.h"
#include "sym/substitute.h"

namespace frit::sym {

struct Condition {
  enum class Relation : uint8_t { kEqual, kNotEqual, kAtMost };

  Relation relation = Relation::kEqual;
  Expr left;
  Expr right;
};

inline Condition equal(const Expr& a, const Expr& b) { return {Condition::Relation::kEqual, a, b}; }
inline Condition not_equal(const Expr& a, const Expr& b) {
  return {Condition::Relation::kNotEqual, a, b};
}
inline Condition at_most(const Expr& a, const Expr& b) {
  return {Condition::Relation::kAtMost, a, b};
}
inline Condition at_least(const Expr& a, const Expr& b) { return at_most(b, a); }
inline Condition less(const Expr& a, const Expr& b) { return at_most(a + 1, b); }

Condition negate(const Condition& condition);
/// A formula that is 1 where the condition holds, and 0 elsewhere.
Expr indicator(const Condition& condition);
/// The condition `expr >= 1`, written as plainly as possible. This function undoes `indicator`.
Condition is_positive(const Expr& expr);

bool holds(const Condition& condition, const Bindings& bindings);
std::string to_string(const Condition& condition, const Namer& namer = default_name);

}  // namespace frit::sym
