// The rewrites that need facts. These rewrites exist to turn the index arithmetic of reshapes and
// tiles back into plain strides.
#include <algorithm>
#include <numeric>

#include "base/checked.h"
#include "base/ranges.h"
#include "sym/facts.h"

namespace frit::sym {
namespace {

// A replacement may mention atoms that were replaced later, and such chains can close into a
// circle. Stopping early is always sound.
constexpr int kMaxReplacementDepth = 16;

// max(a, b) is a + b - min(a, b). This function looks in `expr` for that minimum, shifted by any
// amount.
std::optional<Expr> maximum_by_minimum(const AtomNode& maximum, const Expr& expr) {
  const Expr gap = maximum.left - maximum.right;
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom->kind != AtomKind::kMin) continue;
      if (atom->left - atom->right == gap) return maximum.right + atom->left - Expr(atom);
      if (atom->right - atom->left == gap) return maximum.right + atom->right - Expr(atom);
    }
  }
  return std::nullopt;
}

// k*(x // k) + x % k is x, and so is max(x - 3, 0) + min(x, 3). Spelling one atom in terms of its
// partner lets the polynomial find such pairs by itself.
Expr recombine(const Expr& expr) {
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      std::optional<Expr> spelled;
      if (atom->kind == AtomKind::kMod) {
        spelled = atom->left - (atom->right * floor_div(atom->left, atom->right));
      } else if (atom->kind == AtomKind::kMax) {
        spelled = maximum_by_minimum(*atom, expr);
      }
      const std::optional<Linear> linear = spelled ? linear_in(expr, atom) : std::nullopt;
      if (!linear) continue;
      const Expr candidate = linear->base + (linear->stride * *spelled);
      if (candidate.weight() < expr.weight()) return recombine(candidate);
    }
  }
  return expr;
}

// The factors of a positive `divisor` that some coefficient shares, greatest first.
std::vector<int64_t> shared_factors(const Expr& dividend, int64_t divisor) {
  std::vector<int64_t> factors;
  for (const Term& term : dividend.terms()) {
    const int64_t factor = std::gcd(term.coefficient % divisor, divisor);
    if (factor > 1 && factor < divisor) append_unique(factors, factor);
  }
  std::ranges::sort(factors, std::greater());
  return factors;
}

}  // namespace

Expr Facts::simplify(const Expr& expr) const {
  try {
    return simplify(expr, 0);
  } catch (const SizeOverflow&) {
    return expr;
  }
}

std::vector<Expr> Facts::simplify(std::span<const Expr> exprs) const {
  return map_to_vector(exprs, [&](const Expr& expr) { return simplify(expr); });
}

Expr Facts::simplify(const Expr& expr, int depth) const {
  if (depth > kMaxReplacementDepth) return expr;
  return recombine(map_atoms(expr, [&](const Atom& atom) {
    if (depth > 0) return simplify_atom(atom, depth);
    const auto known = answers_.simplified.find(atom);
    if (known != answers_.simplified.end()) return known->second;
    return answers_.simplified.emplace(atom, simplify_atom(atom, 0)).first->second;
  }));
}

Expr Facts::simplify_atom(const Atom& atom, int depth) const {
  if (const auto found = replacements_.find(atom); found != replacements_.end()) {
    return simplify(found->second, depth + 1);
  }
  if (atom->kind == AtomKind::kSymbol) return Expr(atom);

  const Expr left = simplify(atom->left, depth);
  const Expr right = simplify(atom->right, depth);
  // New operands may give new atoms, which may have replacements or rules of their own.
  if (left != atom->left || right != atom->right) {
    return simplify(apply(atom->kind, left, right), depth + 1);
  }
  if (atom->kind == AtomKind::kFloorDiv || atom->kind == AtomKind::kMod) {
    return simplify_division(atom->kind, left, right);
  }
  const bool is_min = atom->kind == AtomKind::kMin;
  if (is_non_negative(right - left)) return is_min ? left : right;
  if (is_non_negative(left - right)) return is_min ? right : left;
  return Expr(atom);
}

Expr Facts::simplify_division(AtomKind kind, const Expr& dividend, const Expr& divisor) const {
  const auto is_below = [&](const Expr& value, const Expr& limit) {
    return is_non_negative(value) && is_non_negative(limit - 1 - value);
  };
  if (is_below(dividend, divisor)) return kind == AtomKind::kMod ? dividend : Expr(0);

  // In (g*x + r) // (g*k), a remainder r below g can never carry into the quotient.
  const int64_t constant = divisor.constant().value_or(0);
  if (constant <= 0) return apply(kind, dividend, divisor);
  for (const int64_t factor : shared_factors(dividend, constant)) {
    const auto [high, low] = divide_terms(dividend, factor);
    if (!is_below(low, factor)) continue;
    const Expr reduced = simplify(apply(kind, high, constant / factor));
    return kind == AtomKind::kMod ? (reduced * factor) + low : reduced;
  }
  return apply(kind, dividend, divisor);
}

}  // namespace frit::sym
