#include "sym/substitute.h"

#include <algorithm>

#include "base/checked.h"
#include "base/ranges.h"

namespace frit::sym {
namespace {

int64_t evaluate_atom(const AtomNode& atom, const Bindings& bindings) {
  if (atom.kind == AtomKind::kSymbol) return bindings[atom.symbol];
  const int64_t left = evaluate(atom.left, bindings);
  const int64_t right = evaluate(atom.right, bindings);
  if (atom.kind == AtomKind::kMin) return std::min(left, right);
  if (atom.kind == AtomKind::kMax) return std::max(left, right);
  if (right == 0) return 0;
  return atom.kind == AtomKind::kMod ? floor_modulo(left, right) : floor_divide(left, right);
}

}  // namespace

Expr map_atoms(const Expr& expr, const std::function<Expr(const Atom&)>& replace) {
  if (expr.constant()) return expr;
  std::vector<Term> terms;
  bool changed = false;
  for (const Term& term : expr.terms()) {
    Term kept{.coefficient = term.coefficient};
    Expr replaced = 1;
    for (const Atom& atom : term.factors) {
      const Expr replacement = replace(atom);
      if (replacement.atom() == atom) {
        kept.factors.push_back(atom);
      } else {
        replaced = replaced * replacement;
      }
    }
    if (kept.factors.size() == term.factors.size()) {
      terms.push_back(std::move(kept));
      continue;
    }
    changed = true;
    replaced = replaced * Expr({std::move(kept)}, 0);
    terms.insert(terms.end(), replaced.terms().begin(), replaced.terms().end());
    terms.push_back({.coefficient = replaced.offset()});
  }
  return changed ? Expr(std::move(terms), expr.offset()) : expr;
}

Expr substitute(const Expr& expr, const Substitution& substitution) {
  if (substitution.empty()) return expr;
  return map_atoms(expr, [&](const Atom& atom) {
    if (atom->kind == AtomKind::kSymbol) {
      const auto found = substitution.find(atom->symbol);
      return found == substitution.end() ? Expr(atom) : found->second;
    }
    const Expr left = substitute(atom->left, substitution);
    const Expr right = substitute(atom->right, substitution);
    return left == atom->left && right == atom->right ? Expr(atom) : apply(atom->kind, left, right);
  });
}

std::optional<Linear> linear_in(const Expr& expr, const Atom& atom) {
  std::vector<Term> base;
  std::vector<Term> stride;
  for (Term term : expr.terms()) {
    const size_t power = std::erase(term.factors, atom);
    if (power > 1) return std::nullopt;
    (power == 0 ? base : stride).push_back(std::move(term));
  }
  return Linear{.base = {std::move(base), expr.offset()}, .stride = {std::move(stride), 0}};
}

std::optional<Linear> linear_in(const Expr& expr, Symbol symbol) {
  std::optional<Linear> linear = linear_in(expr, Expr(symbol).atom());
  if (!linear || linear->base.depends_on(symbol) || linear->stride.depends_on(symbol)) {
    return std::nullopt;
  }
  return linear;
}

void Bindings::set(Symbol symbol, int64_t value) {
  std::vector<int64_t>& values = values_[static_cast<size_t>(symbol.kind)];
  if (symbol.id >= count_of(values)) values.resize(symbol.id + 1);
  values[symbol.id] = value;
}

int64_t evaluate(const Expr& expr, const Bindings& bindings) {
  int64_t sum = expr.offset();
  for (const Term& term : expr.terms()) {
    int64_t value = term.coefficient;
    for (const Atom& atom : term.factors) {
      value = checked_multiply(value, evaluate_atom(*atom, bindings));
    }
    sum = checked_add(sum, value);
  }
  return sum;
}

std::vector<int64_t> evaluate(std::span<const Expr> exprs, const Bindings& bindings) {
  return map_to_vector(exprs, [&](const Expr& expr) { return evaluate(expr, bindings); });
}

void evaluate(std::span<const Expr> exprs, const Bindings& bindings, std::vector<int64_t>& values) {
  values.resize(exprs.size());
  for (size_t i = 0; i < exprs.size(); ++i) values[i] = evaluate(exprs[i], bindings);
}

}  // namespace frit::sym
