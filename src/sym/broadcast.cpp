// Broadcasting one size against another. The result is not max(a, b): 0 against 1 gives 0.
#include <algorithm>

#include "base/ranges.h"
#include "sym/shape_env.h"

namespace frit::sym {
namespace {

constexpr std::string_view kNeed = "sizes that broadcast";

Expr distance(const Expr& a, const Expr& b) { return max(a - b, b - a); }

}  // namespace

Expr ShapeEnv::broadcast(const Expr& a, const Expr& b) {
  if (facts_.proves(equal(b, 1))) return a;
  if (facts_.proves(equal(a, 1))) return b;
  if (guard(equal(a, b)) == true) return a;
  if (!may_guard(equal(a, b))) return broadcast_by_formula(a, b);
  if (guard(equal(a, 1)) == true) return b;
  if (guard(equal(b, 1)) == false) require(equal(a, b), kNeed);
  return a;
}

// Broadcasts without a guard. Kernels then step through each operand with a stride of 0 or 1, as
// the operand's size says.
Expr ShapeEnv::broadcast_by_formula(const Expr& a, const Expr& b) {
  // Sizes that were broadcast together need no second formula, and each set of such sizes has one
  // symbol for its result.
  const auto includes = [](const std::vector<Expr>& all, const std::vector<Expr>& some) {
    return std::ranges::all_of(some, [&](const Expr& size) { return contains(all, size); });
  };
  std::vector<Expr> met = broadcast_operands(a);
  const std::vector<Expr> others = broadcast_operands(b);
  if (includes(met, others)) return a;
  if (includes(others, met)) return b;
  for (const Expr& size : others) append_unique(met, size);
  for (const auto& [symbol, operands] : broadcasts_) {
    if (operands.size() == met.size() && includes(operands, met)) return facts_.simplify(symbol);
  }

  const bool may_stretch_a = !facts_.proves(not_equal(a, 1));
  const bool may_stretch_b = !facts_.proves(not_equal(b, 1));
  if (!may_stretch_a && !may_stretch_b) {
    require(equal(a, b), kNeed);
    return a;
  }
  Expr misfit = distance(a, b);
  if (may_stretch_a) misfit = min(misfit, distance(a, 1));
  if (may_stretch_b) misfit = min(misfit, distance(b, 1));
  require(equal(misfit, 0), kNeed, equal(a, b));
  if (!may_stretch_a || !may_stretch_b) return may_stretch_a ? b : a;

  const int newest = count_of(contract_.sources);
  Expr size = abbreviate(a + (sym::indicator(equal(a, 1)) * (b - 1)));
  if (size.symbol() == Symbol{Symbol::Kind::kSize, newest}) broadcasts_[*size.symbol()] = met;
  return size;
}

std::vector<Expr> ShapeEnv::broadcast_operands(const Expr& size) const {
  const Expr simple = facts_.simplify(size);
  const auto found = simple.symbol() ? broadcasts_.find(*simple.symbol()) : broadcasts_.end();
  return found == broadcasts_.end() ? std::vector{simple} : found->second;
}

}  // namespace frit::sym
