#include "cpu/row_offsets.h"

namespace frit::cpu {
namespace {

// How much an expression grows with each row, for as many rows as the least of `lengths` says.
class EvenSteps {
 public:
  EvenSteps(const Expr& expr, Symbol row) : row_(row), step_(step_of(expr)) {}

  const Expr& step() const { return step_; }
  const std::vector<Expr>& lengths() const { return lengths_; }

 private:
  Expr step_of(const Expr& expr) {
    Expr total;
    for (const sym::Term& term : expr.terms()) {
      Expr step = term.coefficient;
      int moving = 0;
      for (const sym::Atom& atom : term.factors) {
        const Expr factor(atom);
        moving += factor.depends_on(row_) ? 1 : 0;
        step = step * (factor.depends_on(row_) ? step_of(*atom) : factor);
      }
      if (moving > 1) lengths_.emplace_back(1);
      if (moving == 1) total = total + step;
    }
    return total;
  }

  Expr step_of(const sym::AtomNode& atom) {
    if (atom.kind == sym::AtomKind::kSymbol) return 1;
    const bool divides = atom.kind == sym::AtomKind::kFloorDiv || atom.kind == sym::AtomKind::kMod;
    const Expr inner = step_of(atom.left);
    if (!divides || atom.right.depends_on(row_) || (inner != 0 && inner != 1)) {
      lengths_.emplace_back(1);
    } else if (inner == 1) {
      lengths_.push_back(atom.right - sym::mod(atom.left, atom.right));
    }
    return atom.kind == sym::AtomKind::kMod ? inner : 0;
  }

  Symbol row_;
  std::vector<Expr> lengths_;
  Expr step_;
};

}  // namespace

Value row_offsets(Scope& scope, const Expr& offset, Symbol row, const Expr& first,
                  const Expr& height, int count) {
  Emitter& e = scope.emitter();
  const EvenSteps even(offset, row);
  const Value last = scope.evaluate(height - 1);
  const Value step = scope.evaluate(even.step());
  if (even.lengths().empty()) {
    scope.bind(row, scope.evaluate(first));
    return scope.evaluate(offset) + (lesser(e.iota(DType::kInt64, count), last) * step);
  }
  const Pointer offsets = e.stack_array(DType::kInt64, count);
  const Variable next = e.variable(e.integer(0));
  const Variable steps_left = e.variable(e.integer(0));
  e.loop(e.integer(0), e.integer(count), [&](Value position) {
    e.branch(e.get(steps_left) <= e.integer(0), [&] {
      scope.bind(row, scope.evaluate(first) + lesser(position, last));
      Value length = e.integer(count);
      for (const Expr& limit : even.lengths()) length = lesser(length, scope.evaluate(limit));
      e.set(next, scope.evaluate(offset));
      e.set(steps_left, length);
    });
    e.store(e.offset(offsets, position), e.get(next));
    e.set(next, e.get(next) + select(position < last, step, e.integer(0)));
    e.set(steps_left, e.get(steps_left) - e.integer(1));
  });
  return e.load(offsets, count);
}

}  // namespace frit::cpu
