// What is known of symbols, and what follows from those facts. Every answer is sound; "unknown" is
// common.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "sym/condition.h"
#include "sym/expr.h"
#include "sym/range.h"

namespace frit::sym {

/// No size symbol is greater than this bound: calls with a longer axis are refused. The bound lets
/// a slice "to the end", which exporters spell with the greatest int64, simplify.
inline constexpr int64_t kMaxSize = int64_t{1} << 48;

enum class Truth : uint8_t { kNo, kYes, kUnknown };

/// One thread at a time may use an object, since even its questions are remembered.
class Facts {
 public:
  /// A new symbol that stays below `extent`.
  Symbol new_index(const Expr& extent);
  /// Records that `index`, a symbol that was numbered elsewhere, stays below `extent`.
  void declare_index(Symbol index, const Expr& extent);
  const Expr& extent(Symbol index) const { return extents_.at(index); }

  /// Takes `condition` as true from now on.
  void assume(const Condition& condition);

  Truth prove(const Condition& condition) const;
  bool proves(const Condition& condition) const { return prove(condition) == Truth::kYes; }

  Range range(const Expr& expr) const;

  /// An expression with the same value wherever the facts hold. Sizes known to be equal come out as
  /// the same expression.
  Expr simplify(const Expr& expr) const;
  std::vector<Expr> simplify(std::span<const Expr> exprs) const;

 private:
  // facts.cpp
  void assume_zero(const Expr& expr);
  void assume_non_negative(const Expr& expr);
  Range atom_range(const Atom& atom) const;
  Range find_atom_range(const Atom& atom) const;

  // prove.cpp
  Truth prove_zero(const Expr& expr) const;
  bool is_non_negative(const Expr& expr) const;
  bool search_non_negative(const Expr& expr, int& budget) const;
  bool bound_atom(const Atom& atom, const Linear& linear, int& budget) const;

  // simplify.cpp
  Expr simplify(const Expr& expr, int depth) const;
  Expr simplify_atom(const Atom& atom, int depth) const;
  Expr simplify_division(AtomKind kind, const Expr& dividend, const Expr& divisor) const;

  std::map<Symbol, Expr> extents_;
  std::unordered_map<Atom, Range> ranges_;
  std::unordered_map<Atom, Expr> replacements_;
  std::vector<Expr> non_negative_;  // the facts that no one atom's range can express
  std::vector<Expr> non_zero_;
  int next_index_ = 0;

  /// The answers for each atom since the facts last changed. A kernel's indices repeat a few atoms
  /// thousands of times.
  struct Answers {
    std::unordered_map<Atom, Range> ranges;
    std::unordered_map<Atom, Expr> simplified;
  };
  mutable Answers answers_;
};

}  // namespace frit::sym
