// What the code at one point of a kernel can use: the kernel's buffers, and the value of each
// symbol.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "cpu/llvm/emitter.h"
#include "loop/ir.h"
#include "sym/facts.h"
#include "sym/substitute.h"

namespace frit::cpu {

using sym::Expr;
using sym::Symbol;

/// How many elements past an access of a vector loop to fetch into the cache, if any.
using FetchDistance = std::function<std::optional<Expr>(const loop::Instruction&)>;

/// The fetch distance for a map over a block of a few rows: the same columns, `count` rows further
/// on.
FetchDistance rows_ahead(Symbol row, int64_t count);

/// The indices of the point that has this position in row-major order. The extents must be numbers.
sym::Substitution point_at(std::span<const loop::Axis> axes, int64_t position);

class Scope {
 public:
  /// Reads a function's size arguments and its buffers.
  Scope(Emitter& emitter, int size_count, std::vector<loop::Buffer> buffers,
        const RegisterBlocking& blocking);
  /// Reads the kernel's size arguments and buffers, and declares the indices of all its loops.
  Scope(Emitter& emitter, const loop::Kernel& kernel, const RegisterBlocking& blocking);

  Emitter& emitter() const { return *emitter_; }
  /// The buffers that the function declares, without the buffers that `add_buffer` adds later.
  const std::vector<loop::Buffer>& declared_buffers() const { return declared_buffers_; }
  sym::Facts& facts() { return facts_; }
  const RegisterBlocking& blocking() const { return blocking_; }

  void bind(Symbol symbol, Value value) { symbols_[symbol] = value; }
  /// The value of `expr`, which is a vector if any symbol in `expr` is bound to a vector.
  Value evaluate(const Expr& expr);
  bool is_vector(const Expr& expr) const;

  /// The fetch distance for the stage that is being emitted.
  FetchDistance fetch_distance;

  /// Gives the new buffer's reference, which `address` takes.
  int add_buffer(Pointer start);

  Pointer address(int buffer, const Expr& offset);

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
  std::vector<loop::Buffer> declared_buffers_;
  RegisterBlocking blocking_;
  sym::Facts facts_;
  std::map<Symbol, Value> symbols_;
  std::vector<Pointer> buffers_;
};

}  // namespace frit::cpu
