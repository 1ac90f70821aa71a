// The table that makes equal atoms the same object. An atom leaves the table when the atom's last
// user goes.
#pragma once

#include "sym/expr.h"

namespace frit::sym {

Atom intern(Symbol symbol);
/// Applies no simplification.
Atom intern(AtomKind kind, const Expr& left, const Expr& right);

}  // namespace frit::sym
