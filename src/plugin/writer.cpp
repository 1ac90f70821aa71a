#include "plugin/writer.h"

#include <algorithm>

#include "base/ranges.h"

namespace frit::op::detail {
namespace {

using sym::Expr;
using sym::Symbol;

bool is_index(Symbol symbol) { return symbol.kind == Symbol::Kind::kIndex; }

}  // namespace

Writer::Writer(graph::Element& element, Scope scope)
    : element_(element), scope_(scope), indices_(element.index()) {}

loop::Value Writer::write(const Scalar& scalar) {
  const std::pair key(Access::state(scalar), &std::as_const(builder()));
  if (const auto found = done_.find(key); found != done_.end()) return found->second;
  common_scope(scope_, key.first->scope);
  const loop::Value value = key.first->write(*this);
  return done_[key] = value;
}

Expr Writer::write(const Size& size) {
  const SizeState& state = Access::state(size);
  common_scope(scope_, state.scope);
  const auto bind_positions = [&](const Expr& expr) {
    sym::Substitution bound;
    for (const Symbol symbol : expr.symbols()) {
      if (const auto found = positions_.find(symbol); found != positions_.end()) {
        const Expr limit = builder().facts().extent(symbol);
        bound[symbol] = builder().bind(write(found->second), limit);
      } else if (is_index(symbol) && !contains(indices_, Expr(symbol))) {
        throw Mistake("uses the position of its reduction outside the reduction");
      }
    }
    return sym::substitute(expr, bound);
  };
  for (const Expr& divisor : state.divisors) {
    element_.check(builder().test(sym::at_least(bind_positions(divisor), 1)),
                   "needs a positive divisor for a size");
  }
  return bind_positions(state.expr);
}

Expr Writer::extent(const Size& size) {
  if (std::ranges::any_of(Access::state(size).expr.symbols(), is_index)) {
    throw Mistake("has an extent that depends on an index");
  }
  return builder().facts().simplify(sym::max(write(size), 0));
}

Size Writer::position(const Scalar& checked, const Expr& extent) {
  const Symbol symbol = builder().facts().new_index(extent);
  positions_.emplace(symbol, checked);
  return Access::size({symbol, scope_});
}

loop::Value Writer::reduce(loop::Op combine, const Shape& extents,
                           const std::function<Scalar(const Index&)>& term) {
  if (reduction_ != Reduction::kNone) {
    throw Mistake("has more than one reduction: make each an operator, and decompose into them");
  }
  const graph::Shape sizes = map_to_vector(extents, [&](const Size& size) { return extent(size); });
  reduction_ = Reduction::kOpen;
  const loop::Value total = element_.reduce(combine, sizes, [&](const graph::Index& position) {
    indices_.insert(indices_.end(), position.begin(), position.end());
    const Scalar value = term(to_public(position, scope_));
    if (value.dtype() == DType::kBool && combine != loop::Op::kMin && combine != loop::Op::kMax) {
      throw Mistake("adds or multiplies bools in its reduction");
    }
    return write(value);
  });
  indices_ = element_.index();
  reduction_ = Reduction::kClosed;
  return total;
}

loop::Value Writer::finish(const Scalar& result) {
  if (reduction_ == Reduction::kOpen) throw Mistake("goes on after its reduction has failed");
  const DType promised = element_.result().dtype;
  const Scalar element = adapted(result, compute_type(promised));
  if (element.dtype() != compute_type(promised)) {
    fail<Mistake>("gives {}, but the shape rule says {}", dtype_name(element.dtype()),
                  dtype_name(promised));
  }
  return write(element);
}

}  // namespace frit::op::detail
