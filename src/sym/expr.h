// Symbolic 64-bit integers, used for sizes and for loop indices alike. An expression is a canonical
// sum of products of atoms, so two expressions that are equal as polynomials compare equal.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace frit::sym {

/// An unknown that is never negative: a size, fixed for a call, or the index of a loop.
struct Symbol {
  enum class Kind : uint8_t { kSize, kIndex };

  Kind kind = Kind::kSize;
  int id = 0;

  friend auto operator<=>(const Symbol&, const Symbol&) = default;
};

struct AtomNode;
/// A factor that a polynomial cannot look into. Atoms are interned: equal atoms are the same
/// pointer.
using Atom = std::shared_ptr<const AtomNode>;

struct Term {
  int64_t coefficient = 1;
  std::vector<Atom> factors;  // sorted, and never empty

  friend bool operator==(const Term&, const Term&) = default;
};

/// Immutable and cheap to copy. Arithmetic throws SizeOverflow rather than wrap.
class Expr {
 public:
  Expr() = default;
  Expr(int64_t constant) : offset_(constant) {}
  Expr(Symbol symbol);
  explicit Expr(const Atom& atom);
  /// Sorts the terms, adds like terms and drops the terms that cancel.
  Expr(std::vector<Term> terms, int64_t offset);

  /// The expression is `offset()` plus the sum of `terms()`.
  int64_t offset() const { return offset_; }
  std::span<const Term> terms() const;
  /// The expression plus a number, which shares the terms.
  Expr shifted(int64_t amount) const;

  std::optional<int64_t> constant() const;
  /// The atom or symbol, if the expression is just one atom or symbol.
  Atom atom() const;
  std::optional<Symbol> symbol() const;

  bool depends_on(Symbol symbol) const;
  /// The expression's symbols, sorted and without repeats.
  std::vector<Symbol> symbols() const;
  /// The number of atoms, nested atoms included: a measure of what evaluating the expression costs.
  int64_t weight() const;
  /// The hash depends on the structure alone, so orders based on the hash are the same in every
  /// run.
  uint64_t hash() const;

  /// Whether `a` and `b` are the same expression. To ask about their values, see `Facts`.
  friend bool operator==(const Expr& a, const Expr& b);

 private:
  int64_t offset_ = 0;
  std::shared_ptr<const std::vector<Term>> terms_;  // null if there are no terms
};

enum class AtomKind : uint8_t { kSymbol, kFloorDiv, kMod, kMin, kMax };

struct AtomNode {
  AtomKind kind = AtomKind::kSymbol;
  Symbol symbol;  // of a kSymbol
  Expr left;      // the operands of every other kind
  Expr right;
  uint64_t hash = 0;
  int64_t weight = 1;
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator*(const Expr& a, const Expr& b);
Expr product(std::span<const Expr> factors);

/// Division rounds down, and the modulo has the divisor's sign. The result for a divisor of zero is
/// unspecified, so `floor_div(a * b, b)` is `a`.
Expr floor_div(const Expr& a, const Expr& b);
Expr mod(const Expr& a, const Expr& b);
/// Division that rounds up, for a positive `b`.
Expr ceil_div(const Expr& a, const Expr& b);
/// Rounds up to a multiple.
Expr align(const Expr& a, int64_t multiple);
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
inline Expr clamp(const Expr& a, const Expr& low, const Expr& high) {
  return max(min(a, high), low);
}

/// Calls whichever of the functions above makes atoms of this kind.
Expr apply(AtomKind kind, const Expr& left, const Expr& right);

/// Writes `a` as `divisor * quotient + rest`, taking the terms that the divisor divides exactly.
struct Division {
  Expr quotient;
  Expr rest;
};
Division divide_terms(const Expr& a, const Expr& divisor);

/// Gives a symbol's name for printing. The default names are s0, s1, ... and i0, i1, ...
using Namer = std::function<std::string(Symbol)>;
std::string default_name(Symbol symbol);
std::string to_string(const Expr& expr, const Namer& namer = default_name);
/// The expressions as a list, such as "[batch, 3]".
std::string to_string(std::span<const Expr> exprs, const Namer& namer = default_name);

}  // namespace frit::sym
