// The value of each symbol at one point of a function, and the arithmetic on those values.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "codegen/llvm/emitter.h"
#include "loop/ir.h"
#include "sym/facts.h"

namespace frit::codegen {

using sym::Expr;
using sym::Symbol;

class Indices {
 public:
  explicit Indices(Emitter& emitter) : emitter_(&emitter) {}

  sym::Facts& facts() { return facts_; }
  /// Declares the indices of all the kernel's loops to the facts.
  void declare(const loop::Kernel& kernel);

  void bind(Symbol symbol, Value value) { symbols_[symbol] = value; }
  /// The value of `expr`, which is a vector if any symbol in `expr` is bound to a vector.
  Value evaluate(const Expr& expr);
  bool is_vector(const Expr& expr) const;
  /// The address `offset` elements further on.
  Pointer advance(Pointer pointer, const Expr& offset);

  /// Declares a new loop's index to the facts.
  loop::Axis new_axis(const Expr& extent);
  /// Emits `body` in nested scalar loops, with their indices bound.
  void for_each(std::span<const loop::Axis> axes, const std::function<void()>& body);
  void for_each(const loop::Axis& axis, const std::function<void()>& body) {
    for_each({&axis, 1}, body);
  }

  /// Emits `body` once for each point of the axes, with the indices bound and no loop. The extents
  /// must be numbers.
  void write_out(std::span<const loop::Axis> axes, const std::function<void()>& body);

 private:
  std::vector<Value> evaluate_terms(const Expr& expr);
  Value evaluate_atom(const sym::AtomNode& atom);
  Value floor_divide(const sym::AtomNode& atom, Value a, Value b);
  std::optional<Value> divide_lanes(const sym::AtomNode& atom, Value b);

  Emitter* emitter_;
  sym::Facts facts_;
  std::map<Symbol, Value> symbols_;
};

}  // namespace frit::codegen
