// Division, modulo, min and max, with the rules that hold whatever the symbols are. Rules that need
// ranges are in facts.cpp.
#include <algorithm>
#include <numeric>

#include "base/checked.h"
#include "base/fail.h"
#include "sym/expr.h"
#include "sym/intern.h"

namespace frit::sym {
namespace {

std::optional<Term> divide_term(const Term& term, const Term& divisor) {
  if (floor_modulo(term.coefficient, divisor.coefficient) != 0) return std::nullopt;
  Term quotient{floor_divide(term.coefficient, divisor.coefficient), term.factors};
  for (const Atom& factor : divisor.factors) {
    const auto found = std::ranges::find(quotient.factors, factor);
    if (found == quotient.factors.end()) return std::nullopt;
    quotient.factors.erase(found);
  }
  return quotient;
}

// The greatest number that divides a positive `divisor` and every coefficient.
int64_t common_factor(const Expr& expr, int64_t divisor) {
  for (const Term& term : expr.terms()) divisor = std::gcd(divisor, term.coefficient % divisor);
  return divisor;
}

// `rest` has no term left that is a multiple of the positive `divisor`.
Expr floor_div_by_constant(const Expr& rest, int64_t divisor) {
  if (rest.constant()) return 0;
  // (g*x + c) / (g*k) is (x + c/g) / k, since dividing in two steps rounds the same way.
  if (const int64_t factor = common_factor(rest, divisor); factor > 1) {
    return floor_div(divide_terms(rest, factor).quotient, divisor / factor);
  }
  // Two divisions also merge: (x/j + c) / k is (x + c*j) / (j*k). Strided layers then stay flat.
  const Atom inner = (rest - rest.offset()).atom();
  if (inner && inner->kind == AtomKind::kFloorDiv && inner->right.constant().value_or(0) > 0) {
    return floor_div(inner->left + (inner->right * rest.offset()), inner->right * divisor);
  }
  return Expr(intern(AtomKind::kFloorDiv, rest, divisor));
}

// Whether the offset is small enough that two such offsets add up without overflow.
bool is_moderate(const Expr& expr) {
  return expr.offset() > INT64_MIN / 2 && expr.offset() < INT64_MAX / 2;
}

// The minimum or the maximum, as `kind` says.
Expr extreme(AtomKind kind, const Expr& a, const Expr& b) {
  if (std::ranges::equal(a.terms(), b.terms())) {
    return (a.offset() < b.offset()) == (kind == AtomKind::kMin) ? a : b;
  }
  const bool swap = a.constant() || (!b.constant() && b.hash() < a.hash());
  const Expr& left = swap ? b : a;
  const Expr& right = swap ? a : b;
  // max(max(x, i) + j, k) is max(x + j, max(i + j, k)), so a chain of crops stays flat.
  const Atom inner = right.constant() ? (left - left.offset()).atom() : Atom();
  if (inner && inner->kind == kind && inner->right.constant() && is_moderate(left) &&
      is_moderate(inner->left) && is_moderate(inner->right)) {
    return extreme(kind, inner->left + left.offset(),
                   extreme(kind, inner->right + left.offset(), right));
  }
  return Expr(intern(kind, left, right));
}

}  // namespace

Division divide_terms(const Expr& a, const Expr& divisor) {
  if (divisor == 0) return {.rest = a};
  if (a == divisor) return {.quotient = 1};
  const std::optional<int64_t> constant = divisor.constant();
  if (!constant && (divisor.terms().size() > 1 || divisor.offset() != 0)) return {.rest = a};

  const Term monomial = constant ? Term{.coefficient = *constant} : divisor.terms().front();
  std::vector<Term> quotient;
  std::vector<Term> rest;
  for (const Term& term : a.terms()) {
    if (std::optional<Term> divided = divide_term(term, monomial)) {
      quotient.push_back(std::move(*divided));
    } else {
      rest.push_back(term);
    }
  }
  return {
      .quotient = {std::move(quotient), constant ? floor_divide(a.offset(), *constant) : 0},
      .rest = {std::move(rest), constant ? floor_modulo(a.offset(), *constant) : a.offset()},
  };
}

Expr floor_div(const Expr& a, const Expr& b) {
  if (b == 0) return 0;
  const std::optional<int64_t> divisor = b.constant();
  if (divisor && *divisor < 0) return floor_div(-a, -b);
  const auto [quotient, rest] = divide_terms(a, b);
  if (rest == 0) return quotient;
  if (divisor) return quotient + floor_div_by_constant(rest, *divisor);
  return quotient + Expr(intern(AtomKind::kFloorDiv, rest, b));
}

Expr mod(const Expr& a, const Expr& b) {
  if (b == 0) return 0;
  Expr rest = divide_terms(a, b).rest;
  if (rest == 0 || (rest.constant() && b.constant())) return rest;
  // x % (j*k) % k is x % k.
  const Atom inner = rest.atom();
  if (inner && inner->kind == AtomKind::kMod && divide_terms(inner->right, b).rest == 0) {
    return mod(inner->left, b);
  }
  return Expr(intern(AtomKind::kMod, rest, b));
}

Expr ceil_div(const Expr& a, const Expr& b) { return floor_div(a - 1, b) + 1; }

Expr align(const Expr& a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

Expr min(const Expr& a, const Expr& b) { return extreme(AtomKind::kMin, a, b); }

Expr max(const Expr& a, const Expr& b) { return extreme(AtomKind::kMax, a, b); }

Expr apply(AtomKind kind, const Expr& left, const Expr& right) {
  switch (kind) {
    case AtomKind::kFloorDiv: return floor_div(left, right);
    case AtomKind::kMod: return mod(left, right);
    case AtomKind::kMin: return min(left, right);
    case AtomKind::kMax: return max(left, right);
    case AtomKind::kSymbol: break;
  }
  bug("a symbol has no operands");
}

}  // namespace frit::sym
