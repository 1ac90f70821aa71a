// Recording facts, and the ranges that they give.
#include "sym/facts.h"

#include <algorithm>

#include "base/checked.h"
#include "base/ranges.h"

namespace frit::sym {
namespace {

bool mentions(const Expr& expr, const Atom& wanted) {
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom == wanted || mentions(atom->left, wanted) || mentions(atom->right, wanted)) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace

Symbol Facts::new_index(const Expr& extent) {
  const Symbol index{.kind = Symbol::Kind::kIndex, .id = next_index_++};
  extents_[index] = extent;
  return index;
}

void Facts::declare_index(Symbol index, const Expr& extent) {
  extents_[index] = extent;
  answers_ = {};
  next_index_ = std::max(next_index_, index.id + 1);
}

void Facts::assume(const Condition& condition) {
  const Expr difference = simplify(condition.right - condition.left);
  switch (condition.relation) {
    case Condition::Relation::kEqual: assume_zero(difference); break;
    case Condition::Relation::kAtMost: assume_non_negative(difference); break;
    case Condition::Relation::kNotEqual:
      non_zero_.push_back(difference);
      if (is_non_negative(difference)) assume_non_negative(difference - 1);
      if (is_non_negative(-difference)) assume_non_negative(-difference - 1);
      break;
  }
  answers_ = {};
}

// Solves for one atom and replaces that atom from then on. Terms are sorted, so going backwards
// removes a compound atom before a symbol, and a newer symbol before an older symbol.
void Facts::assume_zero(const Expr& expr) {
  for (int i = count_of(expr.terms()) - 1; i >= 0; --i) {
    const Term& term = expr.terms()[i];
    if (term.factors.size() != 1) continue;
    const Atom atom = term.factors.front();
    const auto [value, rest] =
        divide_terms((Expr(atom) * term.coefficient) - expr, term.coefficient);
    if (rest != 0 || mentions(value, atom)) continue;

    const Range known = atom_range(atom);
    replacements_.emplace(atom, value);
    // What was known of the atom must carry over to the atom's replacement.
    if (known.low != INT64_MIN) assume_non_negative(value - known.low);
    if (known.high < kMaxSize) assume_non_negative(known.high - value);
    if (atom->kind == AtomKind::kMin || atom->kind == AtomKind::kMax) {
      const int64_t sign = atom->kind == AtomKind::kMin ? 1 : -1;
      assume_non_negative((atom->left - value) * sign);
      assume_non_negative((atom->right - value) * sign);
    }
    return;
  }
  assume_non_negative(expr);
  assume_non_negative(-expr);
}

void Facts::assume_non_negative(const Expr& expr) {
  if (expr.constant() || range(expr).low >= 0) return;
  const Term& first = expr.terms().front();
  if (expr.terms().size() > 1 || first.factors.size() > 1) {
    append_unique(non_negative_, expr);
    return;
  }
  Range& known = ranges_[first.factors.front()];
  if (first.coefficient > 0) {
    known.low = std::max(known.low, -floor_divide(expr.offset(), first.coefficient));
  } else {
    known.high = std::min(known.high, floor_divide(expr.offset(), -first.coefficient));
  }
  answers_ = {};
}

Range Facts::range(const Expr& expr) const {
  Range sum{expr.offset(), expr.offset()};
  for (const Term& term : expr.terms()) {
    Range value{term.coefficient, term.coefficient};
    for (const Atom& atom : term.factors) value = value * atom_range(atom);
    sum = sum + value;
  }
  return sum;
}

Range Facts::atom_range(const Atom& atom) const {
  const auto known = answers_.ranges.find(atom);
  if (known != answers_.ranges.end()) return known->second;
  return answers_.ranges.emplace(atom, find_atom_range(atom)).first->second;
}

Range Facts::find_atom_range(const Atom& atom) const {
  Range result;
  switch (atom->kind) {
    case AtomKind::kFloorDiv: result = floor_div(range(atom->left), range(atom->right)); break;
    case AtomKind::kMod: result = mod(range(atom->left), range(atom->right)); break;
    case AtomKind::kMin: result = min(range(atom->left), range(atom->right)); break;
    case AtomKind::kMax: result = max(range(atom->left), range(atom->right)); break;
    case AtomKind::kSymbol:
      result = {0, atom->symbol.kind == Symbol::Kind::kSize ? kMaxSize : INT64_MAX};
      if (const auto found = extents_.find(atom->symbol); found != extents_.end()) {
        result.high = std::max<int64_t>(range(found->second - 1).high, 0);
      }
      break;
  }
  const auto known = ranges_.find(atom);
  return known == ranges_.end() ? result : intersect(result, known->second);
}

}  // namespace frit::sym
