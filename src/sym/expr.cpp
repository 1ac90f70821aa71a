// The canonical form, and polynomial arithmetic on it.
#include "sym/expr.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/checked.h"
#include "base/fail.h"
#include "base/hash.h"
#include "sym/intern.h"

namespace frit::sym {
namespace {

// Multiplying sums multiplies their lengths, so repeated products need a bound.
constexpr size_t kMaxTerms = 4096;

bool atom_before(const Atom& a, const Atom& b) {
  return a != b &&
         std::tie(a->kind, a->symbol, a->hash, a) < std::tie(b->kind, b->symbol, b->hash, b);
}

bool term_before(const Term& a, const Term& b) {
  return std::ranges::lexicographical_compare(a.factors, b.factors, atom_before);
}

void append_scaled(std::vector<Term>& terms, const Expr& expr, int64_t scale) {
  if (scale == 0) return;
  for (const Term& term : expr.terms()) {
    terms.push_back({checked_multiply(term.coefficient, scale), term.factors});
  }
}

void collect_symbols(const Expr& expr, std::vector<Symbol>& symbols) {
  for (const Term& term : expr.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom->kind == AtomKind::kSymbol) symbols.push_back(atom->symbol);
      collect_symbols(atom->left, symbols);
      collect_symbols(atom->right, symbols);
    }
  }
}

}  // namespace

Expr::Expr(Symbol symbol) : Expr(intern(symbol)) {}

Expr::Expr(const Atom& atom)
    : terms_(std::make_shared<std::vector<Term>>(1, Term{.factors = {atom}})) {}

Expr::Expr(std::vector<Term> terms, int64_t offset) : offset_(offset) {
  for (Term& term : terms) std::ranges::sort(term.factors, atom_before);
  if (!std::ranges::is_sorted(terms, term_before)) std::ranges::sort(terms, term_before);
  Term* like = nullptr;  // the first term that has the latest factors
  for (Term& term : terms) {
    if (term.factors.empty()) {
      offset_ = checked_add(offset_, std::exchange(term.coefficient, 0));
    } else if (like != nullptr && like->factors == term.factors) {
      like->coefficient = checked_add(like->coefficient, std::exchange(term.coefficient, 0));
    } else {
      like = &term;
    }
  }
  std::erase_if(terms, [](const Term& term) { return term.coefficient == 0; });
  if (!terms.empty()) terms_ = std::make_shared<std::vector<Term>>(std::move(terms));
}

Expr Expr::shifted(int64_t amount) const {
  Expr result = *this;
  result.offset_ = checked_add(offset_, amount);
  return result;
}

std::span<const Term> Expr::terms() const {
  return terms_ ? std::span<const Term>(*terms_) : std::span<const Term>();
}

std::optional<int64_t> Expr::constant() const {
  return terms_ ? std::nullopt : std::optional(offset_);
}

Atom Expr::atom() const {
  if (offset_ != 0 || terms().size() != 1) return nullptr;
  const Term& term = terms().front();
  return term.coefficient == 1 && term.factors.size() == 1 ? term.factors.front() : nullptr;
}

std::optional<Symbol> Expr::symbol() const {
  const Atom only = atom();
  return only && only->kind == AtomKind::kSymbol ? std::optional(only->symbol) : std::nullopt;
}

bool Expr::depends_on(Symbol symbol) const {
  for (const Term& term : terms()) {
    for (const Atom& atom : term.factors) {
      if (atom->kind == AtomKind::kSymbol && atom->symbol == symbol) return true;
      if (atom->left.depends_on(symbol) || atom->right.depends_on(symbol)) return true;
    }
  }
  return false;
}

std::vector<Symbol> Expr::symbols() const {
  std::vector<Symbol> found;
  collect_symbols(*this, found);
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

int64_t Expr::weight() const {
  int64_t total = 0;
  for (const Term& term : terms()) {
    for (const Atom& atom : term.factors) total += atom->weight;
  }
  return total;
}

uint64_t Expr::hash() const {
  uint64_t hash = mix(0, offset_);
  for (const Term& term : terms()) {
    hash = mix(hash, term.coefficient);
    for (const Atom& atom : term.factors) hash = mix(hash, atom->hash);
  }
  return hash;
}

bool operator==(const Expr& a, const Expr& b) {
  return a.offset_ == b.offset_ &&
         (a.terms_ == b.terms_ || std::ranges::equal(a.terms(), b.terms()));
}

Expr operator+(const Expr& a, const Expr& b) {
  if (a.constant()) return b.shifted(a.offset());
  if (b.constant()) return a.shifted(b.offset());
  std::vector<Term> terms;
  terms.reserve(a.terms().size() + b.terms().size());
  append_scaled(terms, a, 1);
  append_scaled(terms, b, 1);
  return {std::move(terms), checked_add(a.offset(), b.offset())};
}

Expr operator-(const Expr& a, const Expr& b) { return a + -b; }

Expr operator-(const Expr& a) { return a * -1; }

Expr operator*(const Expr& a, const Expr& b) {
  if (a == 1) return b;
  if (b == 1) return a;
  if (a.terms().size() * b.terms().size() > kMaxTerms) {
    fail<ResourceError>("a size's formula has more than {} terms", kMaxTerms);
  }
  std::vector<Term> terms;
  terms.reserve(((a.terms().size() + 1) * (b.terms().size() + 1)) - 1);
  append_scaled(terms, a, b.offset());
  append_scaled(terms, b, a.offset());
  for (const Term& left : a.terms()) {
    for (const Term& right : b.terms()) {
      Term term{checked_multiply(left.coefficient, right.coefficient), left.factors};
      term.factors.insert(term.factors.end(), right.factors.begin(), right.factors.end());
      terms.push_back(std::move(term));
    }
  }
  return {std::move(terms), checked_multiply(a.offset(), b.offset())};
}

Expr product(std::span<const Expr> factors) {
  Expr result = 1;
  for (const Expr& factor : factors) result = result * factor;
  return result;
}

}  // namespace frit::sym
