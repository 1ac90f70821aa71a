// Putting expressions or numbers in the place of symbols.
#pragma once

#include <array>
#include <map>

#include "sym/expr.h"

namespace frit::sym {

/// Rebuilds `expr` with `replace(atom)` for each of its outermost atoms.
Expr map_atoms(const Expr& expr, const std::function<Expr(const Atom&)>& replace);

using Substitution = std::map<Symbol, Expr>;

/// Replaces all the symbols at once.
Expr substitute(const Expr& expr, const Substitution& substitution);

/// `base + stride * x`, where neither part depends on x.
struct Linear {
  Expr base;
  Expr stride;
};
std::optional<Linear> linear_in(const Expr& expr, Symbol symbol);
/// Only outermost occurrences of `atom` count as x.
std::optional<Linear> linear_in(const Expr& expr, const Atom& atom);

/// A number for each symbol.
class Bindings {
 public:
  void set(Symbol symbol, int64_t value);
  /// Forgets the numbers, and keeps their memory.
  void clear() {
    for (std::vector<int64_t>& values : values_) values.clear();
  }
  /// The symbol must have been set.
  int64_t operator[](Symbol symbol) const {
    return values_[static_cast<size_t>(symbol.kind)][symbol.id];
  }

  friend bool operator==(const Bindings&, const Bindings&) = default;

 private:
  std::array<std::vector<int64_t>, 2> values_;  // by kind, then id
};

/// Throws SizeOverflow rather than wrap. A zero divisor gives zero.
int64_t evaluate(const Expr& expr, const Bindings& bindings);
std::vector<int64_t> evaluate(std::span<const Expr> exprs, const Bindings& bindings);
/// Evaluates the expressions into `values`, which may have the memory already.
void evaluate(std::span<const Expr> exprs, const Bindings& bindings, std::vector<int64_t>& values);

}  // namespace frit::sym
