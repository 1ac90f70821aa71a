// The values of a strip's instructions at one point of the depth.
#pragma once

#include <map>
#include <tuple>

#include "cpu/strip.h"
#include "sym/substitute.h"

namespace frit::cpu {

inline Expr strip_argument(int id) { return Symbol{Symbol::Kind::kSize, id}; }

/// Emits each instruction when it is first asked for, and only once for the rows or the vectors of
/// the tile that share its value.
class StripValues {
 public:
  StripValues(Scope& scope, const Strip& strip);

  /// The values where the depth's innermost indices are `point`. Whatever has been emitted so far
  /// must not depend on those indices.
  StripValues at(sym::Substitution point) const;
  /// Emits the part of the right operand that is the same along `index`.
  void emit_invariants(Symbol index);

  /// The value of an instruction for one row and one vector of the tile, as a whole vector.
  Value get(int id, int row, int vector);
  void set(int id, int row, int vector, Value value) { known_[key(id, row, vector)] = value; }

  const sym::Substitution& point() const { return point_; }

 private:
  using Key = std::tuple<int, int, int>;

  Key key(int id, int row, int vector) const;
  Value find_or_emit(int id, int row, int vector);
  Value emit(int id, int row, int vector);

  Scope* scope_;
  const Strip* strip_;
  std::vector<bool> has_rows_;
  std::vector<bool> has_columns_;
  sym::Substitution point_;
  std::map<Key, Value> known_;
};

}  // namespace frit::cpu
