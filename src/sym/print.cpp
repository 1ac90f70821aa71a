// Expressions as text.
#include <fmt/core.h>

#include "base/text.h"
#include "sym/expr.h"

namespace frit::sym {
namespace {

std::string operand_text(const Expr& expr, const Namer& namer) {
  const std::string text = to_string(expr, namer);
  return expr.constant() || expr.atom() ? text : "(" + text + ")";
}

std::string atom_text(const AtomNode& atom, const Namer& namer) {
  if (atom.kind == AtomKind::kSymbol) return namer(atom.symbol);
  if (atom.kind == AtomKind::kMin || atom.kind == AtomKind::kMax) {
    return fmt::format("{}({}, {})", atom.kind == AtomKind::kMin ? "min" : "max",
                       to_string(atom.left, namer), to_string(atom.right, namer));
  }
  return fmt::format("({} {} {})", operand_text(atom.left, namer),
                     atom.kind == AtomKind::kMod ? "%" : "//", operand_text(atom.right, namer));
}

void append_signed(std::string& text, const std::string& part) {
  if (text.empty()) {
    text = part;
  } else {
    text += part.starts_with('-') ? " - " + part.substr(1) : " + " + part;
  }
}

}  // namespace

std::string default_name(Symbol symbol) {
  return fmt::format("{}{}", symbol.kind == Symbol::Kind::kSize ? 's' : 'i', symbol.id);
}

std::string to_string(const Expr& expr, const Namer& namer) {
  std::string text;
  for (const Term& term : expr.terms()) {
    std::string part = fmt::format("{}*", term.coefficient);
    if (term.coefficient == 1) part = "";
    if (term.coefficient == -1) part = "-";
    part += join(term.factors, "*", [&](const Atom& atom) { return atom_text(*atom, namer); });
    append_signed(text, part);
  }
  if (expr.offset() != 0 || text.empty()) append_signed(text, std::to_string(expr.offset()));
  return text;
}

std::string to_string(std::span<const Expr> exprs, const Namer& namer) {
  return "[" + join(exprs, ", ", [&](const Expr& expr) { return to_string(expr, namer); }) + "]";
}

}  // namespace frit::sym
